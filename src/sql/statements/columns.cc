#include "sql/catalog/table_entry.h"
#include "sql/derive/computation.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/statements/alter.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

void SaveOptions(Session& session, Object table, const Field& field,
                 const std::vector<Assignment>& assignments) {
  OptionMap& options = table.column_options[field.id];
  for (const auto& [name, value] : assignments)
    SetOption(ColumnOptionSpecs(), options, name, value);
  bool is_enabled = OptionReader::ForColumn(table, field.id).Flag("auto_refresh_enabled");
  if (is_enabled && !session.transaction().settings().Flag("column_refresh.enabled")) {
    session.Notice(Concat("Column \"", field.name,
                          "\" will not refresh itself until ALTER SYSTEM SET "
                          "column_refresh.enabled = true. REFRESH COLUMN computes it now."));
  }
  session.transaction().Put(std::move(table));
}

}  // namespace

CursorPtr AddComputedColumn(Session& session, Tokens& tokens, const NameParts& table,
                            const std::string& column, bool if_absent) {
  std::string expression = tokens.TextUntil({"WITH", "("});
  std::vector<Assignment> options = tokens.WithOptions();
  tokens.ExpectEnd();
  ObjectPtr object = RequireRows(session.client(), table);
  RequireTable(*object, "ALTER TABLE");
  Schema schema = *session.transaction().Table(object->id)->schema;
  if (if_absent && schema.Find(column) != nullptr) return session.NoRows();
  FieldId id = schema.Add(DeclareComputed(session.client(), *object, schema, column, expression));
  SaveOptions(session, *object, schema.Get(id), options);
  ChangeSchema(session.transaction(), *object, std::move(schema));
  return session.NoRows();
}

CursorPtr SetColumnOptions(Session& session, Tokens& tokens, const NameParts& table,
                           const std::string& column) {
  std::vector<Assignment> options = tokens.Assignments();
  tokens.ExpectEnd();
  ObjectPtr object = RequireRows(session.client(), table);
  SchemaPtr schema = session.transaction().Table(object->id)->schema;
  SaveOptions(session, *object, RequireComputed(*schema, column), options);
  return session.NoRows();
}

}  // namespace upwell::sql
