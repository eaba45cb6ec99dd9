#include "sql/parse/command.h"

namespace upwell::sql {
namespace {

std::string NextWord(Tokens& tokens) {
  return tokens.AtEnd() ? "" : dd::StringUtil::Upper(std::string(tokens.Next().text));
}

std::string ReadCommand(Tokens& tokens) {
  std::string verb = NextWord(tokens);
  if (verb == "END") return "COMMIT";
  if (verb == "ABORT") return "ROLLBACK";
  if (verb == "START") return "START TRANSACTION";
  if (verb == "TRUNCATE" || verb == "RESTORE") return verb + " TABLE";
  if (verb != "CREATE" && verb != "ALTER" && verb != "DROP" && verb != "REFRESH") return verb;
  tokens.Accept({"OR", "REPLACE"});
  if (tokens.StartsWithAny({"TEMP", "TEMPORARY"})) tokens.Next();
  if (tokens.Accept({"MATERIALIZED"})) verb += " MATERIALIZED";
  return verb + " " + NextWord(tokens);
}

}  // namespace

std::string CommandOf(Tokens& tokens) {
  tokens.Rewind();
  std::string command = ReadCommand(tokens);
  tokens.Rewind();
  return command;
}

void CorrectCommand(Client& client, const dd::SQLStatement& statement, std::string& command) {
  if (command == "SHOW" || command == "TRUNCATE TABLE") return;
  using enum dd::StatementType;
  dd::StatementType type = statement.type;
  if (type == EXECUTE_STATEMENT) {
    auto& prepared = dd::ClientData::Get(client.context()).prepared_statements;
    auto found = prepared.find(statement.Cast<dd::ExecuteStatement>().name);
    if (found != prepared.end()) type = found->second->statement_type;
  }
  if (type == SELECT_STATEMENT || command == "PIVOT") command = "SELECT";
  if (type == INSERT_STATEMENT) command = "INSERT";
  if (type == UPDATE_STATEMENT) command = "UPDATE";
  if (type == DELETE_STATEMENT) command = "DELETE";
  if (type == MERGE_INTO_STATEMENT) command = "MERGE";
}

}  // namespace upwell::sql
