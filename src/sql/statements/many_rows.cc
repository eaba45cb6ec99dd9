#include "sql/statements/many_rows.h"

#include <algorithm>
#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/tableref/expressionlistref.hpp>
#include <span>
#include <utility>

#include "sql/parse/adapt.h"

namespace upwell::sql {
namespace {

using ParsedPtr = dd::unique_ptr<dd::ParsedExpression>;

constexpr size_t kValuesAtOnce = 16 << 10;

// An INSERT of one row of VALUES that reads no table. Its rows may as well go in together.
bool CanBeJoined(const dd::SQLStatement& statement) {
  if (statement.type != dd::StatementType::INSERT_STATEMENT) return false;
  const dd::InsertQueryNode& insert = *statement.Cast<dd::InsertStatement>().node;
  auto list = insert.GetValuesList();
  return list && list->values.size() == 1 && !insert.on_conflict_info &&
         insert.returning_list.empty() && insert.select_statement->node->modifiers.empty() &&
         insert.column_order == dd::InsertColumnOrder::INSERT_BY_POSITION &&
         std::ranges::none_of(list->values[0],
                              [](const ParsedPtr& value) { return value->HasSubquery(); });
}

// Gives each of the expression's parameters the next number, and notes its value under that.
void Renumber(ParsedPtr& expression, const Parameters& given, Parameters& all) {
  if (expression->GetExpressionClass() != dd::ExpressionClass::PARAMETER) {
    return dd::ParsedExpressionIterator::EnumerateChildren(
        *expression, [&](ParsedPtr& child) { Renumber(child, given, all); });
  }
  dd::Identifier& name = expression->Cast<dd::ParameterExpression>().IdentifierMutable();
  all.values.push_back(given.values.at(std::stoul(Text(name)) - 1));
  name = dd::Identifier(std::to_string(all.values.size()));
}

int64_t InsertTogether(Session& session, const dd::SQLStatement& insert,
                       std::span<const Parameters> rows) {
  dd::unique_ptr<dd::SQLStatement> statement = insert.Copy();
  auto& list = statement->Cast<dd::InsertStatement>().node->GetValuesList()->values;
  dd::vector<ParsedPtr> pattern = std::move(list.front());
  list.clear();
  Parameters all;
  for (const Parameters& row : rows) {
    list.emplace_back();
    for (const ParsedPtr& value : pattern)
      Renumber(list.back().emplace_back(value->Copy()), row, all);
  }
  statement->named_param_map.clear();
  for (size_t number = 1; number <= all.values.size(); ++number)
    statement->named_param_map[dd::Identifier(std::to_string(number))] = number;
  Client& client = session.client();
  session.transaction().Tidy();
  AdaptStatement(client, *statement);
  client.Complete(*client.Submit(std::move(statement), all));
  return std::ssize(rows);
}

}  // namespace

int64_t RunForEach(Session& session, const std::string& sql,
                   const std::vector<Parameters>& parameter_sets) {
  int64_t rows = 0;
  dd::unique_ptr<dd::SQLStatement> insert;
  for (std::span rest(parameter_sets); !rest.empty();) {
    session.monitor().Check();
    // Sets that are like the first, which has shown by running alone that the statement is sound.
    size_t count = 0;
    size_t width = parameter_sets.front().values.size();
    while (insert && count < rest.size() && count * (width + 1) < kValuesAtOnce &&
           rest[count].names.empty() && rest[count].values.size() == width)
      ++count;
    if (count > 0) {
      rows += InsertTogether(session, *insert, rest.first(count));
    } else {
      CursorPtr result = session.RunWithinTransaction(sql, rest.front());
      result->Skip();
      rows += result->rows_changed().value_or(0);
      if (rest.size() == parameter_sets.size() && result->command() == "INSERT" &&
          rest.front().names.empty()) {
        insert = session.client().Parse(sql);
        if (!CanBeJoined(*insert)) insert.reset();
      }
    }
    rest = rest.subspan(std::max<size_t>(count, 1));
  }
  return rows;
}

}  // namespace upwell::sql
