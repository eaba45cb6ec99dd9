#include "sql/catalog/table_entry.h"
#include "sql/derive/computation.h"
#include "sql/derive/view_binding.h"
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

// The column keeps its identity, and no value that it held is read again.
void Supersede(Field& field, Field successor) {
  successor.id = field.id;
  successor.earlier_types = std::move(field.earlier_types);
  successor.earlier_types.push_back(field.sql_type);
  field = std::move(successor);
}

// Each column that reads a redefined one is redefined in turn, since its type may follow.
std::vector<FieldId> RedefineDependants(Client& client, Schema& schema, FieldId changed) {
  std::vector<FieldId> redefined = {changed};
  std::map<int64_t, int64_t> new_ids;
  for (Field& field : schema.fields) {
    if (std::ranges::none_of(redefined, std::bind_front(&Field::Reads, &field))) continue;
    Computation computation = field.Recipe();
    computation.id = new_ids.try_emplace(computation.id, RandomNumber()).first->second;
    try {
      Supersede(field,
                RebindComputed(client, schema, {.name = field.name, .computation = computation}));
    } catch (const InvalidStatementError& error) {
      Refuse("This change would break computed column \"", field.name, "\": ", error.what());
    }
    redefined.push_back(field.id);
  }
  return redefined;
}

}  // namespace

CursorPtr AddComputedColumns(Session& session, Tokens& tokens, const NameParts& table,
                             const std::vector<std::string>& columns, bool if_absent) {
  std::string expression = tokens.TextUntil({"WITH", "("});
  std::vector<Assignment> options = tokens.WithOptions();
  tokens.ExpectEnd();
  ObjectPtr object = RequireRows(session.client(), table);
  RequireTable(*object, "ALTER TABLE");
  Schema schema = *session.transaction().Table(object->id)->schema;
  auto exists = [&](const std::string& column) { return schema.Find(column) != nullptr; };
  if (if_absent && std::ranges::all_of(columns, exists)) return session.NoRows();
  for (Field& field : DeclareComputed(session.client(), *object, schema, columns, expression)) {
    FieldId id = schema.Add(std::move(field));
    SaveOptions(session, *session.transaction().objects().Find(object->id), schema.Get(id),
                options);
  }
  ChangeSchema(session.transaction(), *object, std::move(schema));
  return session.NoRows();
}

CursorPtr RedefineColumn(Session& session, Tokens& tokens, const NameParts& table,
                         const std::string& column) {
  std::string expression = tokens.TextUntil({"WITH", "("});
  std::vector<Assignment> options = tokens.WithOptions();
  tokens.ExpectEnd();
  Client& client = session.client();
  ObjectPtr object = RequireRows(client, table);
  Schema schema = *session.transaction().Table(object->id)->schema;
  Field& field = schema.Edit(RequireComputed(schema, column).id);
  Field successor = DeclareComputed(client, *object, schema, {field.name}, expression).front();
  // This keeps the columns in an order in which they can be computed, and so rules out cycles.
  for (const Field* input : schema.Computed()) {
    if (input < &field || !successor.Reads(input->id)) continue;
    Refuse("Column \"", field.name, "\" cannot read \"", input->name,
           "\": of computed columns, it can read only those that come before it.");
  }
  Supersede(field, std::move(successor));
  std::vector<FieldId> redefined = RedefineDependants(client, schema, field.id);
  SaveOptions(session, *object, field, options);
  ChangeSchema(session.transaction(), *object, std::move(schema));
  RebindViewsUsing(client, *object, redefined);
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
