#include "sql/statements/loading.h"

#include "sql/catalog/table_entry.h"
#include "sql/convert/types.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/names.h"

namespace upwell::sql {
namespace {

dd::LogicalType LeafOf(const dd::LogicalType& type) {
  return IsSequence(type) ? LeafOf(ElementType(type)) : type;
}

// SQL that converts a column, and fails on a value that would not survive the way back.
std::string Convert(const SourceColumn& column, const Field& field, const dd::LogicalType& type) {
  std::string value = Quote(column.name, '"');
  if (column.type == type) return value;
  std::string cast = Concat("CAST(", value, " AS ", type.ToString(), ")");
  const dd::LogicalType& from = LeafOf(column.type);
  const dd::LogicalType& to = LeafOf(type);
  bool is_text = from.id() == dd::LogicalTypeId::VARCHAR || from.id() == dd::LogicalTypeId::ENUM;
  // Rounding to the column's precision is what a float column is for.
  if (IsWidening(from, to) || from.id() == dd::LogicalTypeId::SQLNULL ||
      (from.IsFloating() && to.IsFloating()) || (is_text && (!to.IsNumeric() || to.IsFloating()))) {
    return cast;
  }
  std::string same =
      is_text && !IsSequence(type)
          ? Concat(cast, "::DOUBLE IS NOT DISTINCT FROM ", value, "::DOUBLE")
          : Concat("CAST(", cast, " AS ", column.type.ToString(), ") IS NOT DISTINCT FROM ", value);
  std::string refusal = Concat(" cannot go into column \"", field.name, "\" of type ",
                               type.ToString(), " without loss");
  return Concat("CASE WHEN ", same, " THEN ", cast, " ELSE error(concat(", value, "::VARCHAR, ",
                Quote(refusal, '\''), ")) END");
}

struct Matched {
  ObjectPtr table;
  std::vector<std::string> columns;  // Quoted.
  std::string query;
};

Matched MatchColumns(Session& session, const NameParts& name, const std::string& source) {
  Client& client = session.client();
  Matched matched{RequireRows(client, name, Role::kWriter)};
  RequireTable(*matched.table, "Adding rows");
  SchemaPtr schema = session.transaction().Table(matched.table->id)->schema;
  std::vector<std::string> values;
  for (const SourceColumn& column : DescribeSource(client, source)) {
    const Field* field = schema->Find(column.name);
    if (field == nullptr) {
      Refuse("The data has a column \"", column.name, "\", which ", matched.table->name.ToString(),
             " does not have.");
    }
    if (field->computation) {
      session.Notice(Concat("Column \"", field->name,
                            "\" is computed, so its values in the data were ignored."));
      continue;
    }
    dd::LogicalType type;
    client.WithCatalog([&] { type = session.engine().TypeOf(client.context(), field->sql_type); });
    matched.columns.push_back(Quote(field->name, '"'));
    values.push_back(Concat(Convert(column, *field, type), " AS ", matched.columns.back()));
  }
  if (values.empty()) Refuse("The data has no column that can be written.");
  matched.query = Concat("SELECT ", Join(values), " FROM ", source);
  return matched;
}

}  // namespace

ScopedStream::ScopedStream(Session& session, std::shared_ptr<arrow::RecordBatchReader> stream)
    : client_(session.client()) {
  client_.arrow_sources()[kName] = {nullptr, std::move(stream)};
}

ScopedStream::~ScopedStream() { client_.arrow_sources().erase(kName); }

std::vector<SourceColumn> DescribeSource(Client& client, const std::string& source) {
  dd::unique_ptr<dd::SQLStatement> query = client.Parse("FROM " + source);
  std::vector<SourceColumn> columns;
  client.WithCatalog([&] {
    dd::shared_ptr<dd::Binder> binder = dd::Binder::CreateBinder(client.context());
    binder->SetCanContainNulls(true);
    dd::BoundStatement bound = binder->Bind(*query);
    for (size_t i = 0; i < bound.names.size(); ++i)
      columns.push_back({Text(bound.names[i]), bound.types[i]});
  });
  return columns;
}

CursorPtr CreateFrom(Session& session, const NameParts& table, const std::string& source,
                     bool replace) {
  return session.Run(Concat(replace ? "CREATE OR REPLACE" : "CREATE", " TABLE ", ToSql(table),
                            " AS FROM ", source));
}

CursorPtr AppendFrom(Session& session, const NameParts& table, const std::string& source) {
  Matched matched = MatchColumns(session, table, source);
  return session.Run(Concat("INSERT INTO ", matched.table->name.ToSql(), " (",
                            Join(matched.columns), ") ", matched.query));
}

CursorPtr UpsertFrom(Session& session, const NameParts& table, const std::string& source,
                     const std::vector<std::string>& keys) {
  if (keys.empty()) Refuse("An upsert needs at least one key column.");
  Matched matched = MatchColumns(session, table, source);
  std::vector<std::string> conditions;
  std::vector<std::string> assignments;
  std::vector<std::string> values;
  for (const std::string& column : matched.columns) {
    bool is_key = std::ranges::any_of(
        keys, [&](const auto& key) { return SameName(Quote(key, '"'), column); });
    values.push_back("incoming." + column);
    (is_key ? conditions : assignments)
        .push_back(Concat(is_key ? "stored." : "", column, " = ", values.back()));
  }
  if (conditions.size() != keys.size())
    Refuse("The data lacks one of the key columns: ", Join(keys), ".");
  return session.Run(Concat("MERGE INTO ", matched.table->name.ToSql(), " AS stored USING (",
                            matched.query, ") AS incoming ON ", Join(conditions, " AND "),
                            assignments.empty() ? "" : " WHEN MATCHED THEN UPDATE SET ",
                            Join(assignments), " WHEN NOT MATCHED THEN INSERT (",
                            Join(matched.columns), ") VALUES (", Join(values), ")"));
}

}  // namespace upwell::sql
