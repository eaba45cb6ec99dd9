#include "sql/statements/history.h"

#include "sql/catalog/table_entry.h"
#include "sql/derive/view_binding.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

auto FindTag(const Object& table, const std::string& tag) {
  return std::ranges::find_if(table.tags,
                              [&](const auto& held) { return SameName(held.first, tag); });
}

TableVersion TaggedVersion(const Object& table, const std::string& tag) {
  auto found = FindTag(table, tag);
  if (found == table.tags.end()) Refuse(table.name.ToString(), " has no tag named '", tag, "'.");
  return found->second;
}

std::string TagName(Tokens& tokens) {
  std::string tag = tokens.Literal().value_or("");
  if (tag.empty() || ParseNumber(tag)) Refuse("A tag needs a name that is not a number.");
  return tag;
}

TableVersion VersionAtTime(Client& client, const Object& table, const dd::Value& value) {
  dd::Value time = value.CastAs(client.context(), dd::LogicalType::TIMESTAMP_TZ);
  Transaction& transaction = client.transaction();
  return transaction.store().catalog().Read([&](SqlConnection& sql) {
    auto commit = FindVersionAt(sql, table.id, Instant(Duration(time.GetValueUnsafe<int64_t>())));
    // A tag can keep a version whose successor is gone, and then nothing says when it ended.
    bool is_known = commit && (commit->sequence >= ReadLastExpiry(sql, table.id).sequence ||
                               FindVersion(sql, table.id, Next(commit->version)));
    if (is_known) return std::min(commit->version, transaction.Table(table.id)->version);
    bool has_expired = commit || !FindVersion(sql, table.id, TableVersion{1});
    Refuse(table.name.ToString(), " has no version at ", time.ToString(), ": ",
           has_expired ? "its history from then has expired." : "it was created later.");
  });
}

}  // namespace

TableVersion VersionOrTag(const Object& table, const dd::Value& value) {
  if (value.type().IsIntegral()) return TableVersion{value.GetValue<int64_t>()};
  if (value.type() != dd::LogicalType::VARCHAR)
    Refuse("A version is a whole number or a tag's name.");
  return TaggedVersion(table, dd::StringValue::Get(value));
}

TableVersion ResolveVersion(Client& client, const Object& table, const dd::BoundAtClause& at) {
  const dd::Value& value = at.GetValue();
  if (value.IsNull()) Refuse("AT needs a value, not NULL.");
  if (at.Unit() == "TIMESTAMP") return VersionAtTime(client, table, value);
  return VersionOrTag(table, value);
}

CursorPtr CreateTag(Session& session, Tokens& tokens, const NameParts& table) {
  Transaction& transaction = session.transaction();
  Object object = *RequireRows(session.client(), table);
  std::string tag = TagName(tokens);
  bool is_explicit = tokens.Accept({"AT", "VERSION"});
  TableVersion version =
      is_explicit ? TableVersion{tokens.Integer()} : transaction.Table(object.id)->version;
  tokens.ExpectEnd();
  if (!is_explicit && transaction.HasChanged(object.id)) {
    Refuse("This transaction's changes have no version yet. COMMIT before tagging them.");
  }
  if (FindTag(object, tag) != object.tags.end()) Refuse("A tag named '", tag, "' already exists.");
  // This also keeps the version from VACUUM until the tag does.
  SnapshotPtr tagged = transaction.TableAt(object, version);
  for (const Field* field : tagged->schema->Computed()) {
    if (tagged->PendingCount(field->id) == 0) continue;
    session.Notice(Concat(
        "Column \"", field->name,
        "\" has pending cells at this version, which will always read as NULL under the tag."));
  }
  object.tags[tag] = version;
  transaction.Put(std::move(object));
  return session.NoRows();
}

CursorPtr DropTag(Session& session, Tokens& tokens, const NameParts& table) {
  bool if_exists = tokens.Accept({"IF", "EXISTS"});
  std::string tag = TagName(tokens);
  tokens.ExpectEnd();
  Object object = *RequireRows(session.client(), table);
  if (if_exists && FindTag(object, tag) == object.tags.end()) return session.NoRows();
  TaggedVersion(object, tag);
  object.tags.erase(FindTag(object, tag));
  session.transaction().Put(std::move(object));
  return session.NoRows();
}

CursorPtr RestoreTable(Session& session, Tokens& tokens) {
  tokens.Expect({"TABLE"});
  ObjectPtr table = RequireRows(session.client(), tokens.Name());
  RequireTable(*table, "RESTORE");
  tokens.Expect({"TO", "VERSION"});
  std::string wanted = tokens.Literal().value_or("");
  tokens.ExpectEnd();
  std::optional<double> number = ParseNumber(wanted);
  bool is_number =
      number && wanted.find_first_not_of("0123456789") == std::string::npos && *number < 1e15;

  Transaction& transaction = session.transaction();
  SnapshotPtr old =
      transaction.TableAt(*table, is_number ? TableVersion{static_cast<int64_t>(*number)}
                                            : TaggedVersion(*table, wanted));
  auto schema = std::make_shared<Schema>(*old->schema);
  schema->next_field = transaction.Table(table->id)->schema->next_field;
  transaction.NoteRead(table->id);
  transaction.Edit(table->id, Operation::kRestore).Replace(schema, old->fragments);
  RebindViewsUsing(session.client(), *table);
  return session.NoRows();
}

}  // namespace upwell::sql
