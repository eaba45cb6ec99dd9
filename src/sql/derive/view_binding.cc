#include "sql/derive/view_binding.h"

#include "derived/view_rights.h"
#include "sql/convert/types.h"
#include "sql/derive/lookups.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/incremental/view_refresh.h"
#include "sql/plan/rules.h"
#include "sql/plan/volatility.h"
#include "sql/plan/walk.h"
#include "sql/scan/functions.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql {
namespace {

void AddSource(const dd::LogicalGet& get, const TableScan& scan, ViewDefinition& definition) {
  const TableEntry::Shape& shape = scan.entry.shape();
  // An old version is read by its own columns, and can expire or be retagged at any time.
  if (shape.old_version) definition.volatility = "time travel with AT";
  auto source = std::ranges::find(definition.sources, shape.object->id, &ViewSource::table);
  if (source == definition.sources.end()) {
    source = definition.sources.insert(source, {shape.object->id, shape.name});
  }
  if (shape.old_version) return;
  source->columns = shape.columns;
  for (const dd::ColumnIndex& column : get.GetColumnIds()) {
    if (column.IsVirtualColumn()) continue;
    FieldId field = scan.entry.fields()[column.GetPrimaryIndex()]->id;
    if (!source->Reads(field)) source->read.push_back(field);
  }
}

void AddOtherSource(const dd::LogicalGet& get, std::string& outside) {
  const std::string& function = Text(get.function.GetName());
  if (get.GetTable()) Refuse("A materialized view cannot read a temporary or attached table.");
  if (function == kArrowScanName) {
    Refuse(
        "A materialized view cannot read registered data, which ends with the connection. Put "
        "it in a table first.");
  }
  if (function == "changes" || function.starts_with("upwell_") || function.starts_with("duckdb_") ||
      function.starts_with("pragma_")) {
    Refuse("A materialized view cannot read a system table or changes().");
  }
  static const std::set<std::string> kPure = {"range",     "generate_series", "unnest",
                                              "repeat",    "repeat_row",      "json_each",
                                              "json_tree", "summary"};
  if (!kPure.contains(function)) outside = function + kReadsOutside;
}

BoundView BindView(Client& client, const std::string& query, const SqlContext& sql_context) {
  dd::unique_ptr<dd::SQLStatement> statement = client.Parse(query);
  if (statement->type != dd::StatementType::SELECT_STATEMENT ||
      !statement->named_param_map.empty()) {
    Refuse(
        "A materialized view is defined by one SELECT without parameters. A PIVOT must list its "
        "values.");
  }
  BoundView view{{.id = RandomNumber(), .query = query, .context = sql_context}};
  ViewDefinition& definition = view.definition;
  client.WithCatalog([&] {
    dd::shared_ptr<dd::Binder> binder = dd::Binder::CreateBinder(client.context());
    Lookups lookups;
    lookups.Watch(client, *binder);
    dd::BoundStatement bound = binder->Bind(*statement);
    PlanSubqueries(*binder, bound.plan);
    if (!lookups.temporary.empty())
      Refuse("A materialized view cannot use the temporary ", lookups.temporary, ".");
    if (lookups.functions.contains("getvariable"))
      Refuse("A materialized view cannot read a session's variables.");
    if (bound.plan->HasSideEffects()) Refuse("A materialized view's query cannot write.");
    auto note_volatile = [&](const std::string& function) {
      if (!function.empty()) definition.volatility = function + "(), which is volatile";
    };
    note_volatile(lookups.volatile_function);
    if (lookups.ReadsSession()) definition.volatility = "a function of the current time or session";
    for (const ObjectPtr& object : lookups.objects) definition.uses.push_back(object->id);
    std::string outside;
    ForEachOperator(*bound.plan, [&](dd::LogicalOperator& op) {
      if (op.type == dd::LogicalOperatorType::LOGICAL_SAMPLE)
        definition.volatility = "a random SAMPLE";
      ForEachExpression(op,
                        [&](const ExpressionPtr& held) { note_volatile(VolatileCallIn(*held)); });
      if (op.type != dd::LogicalOperatorType::LOGICAL_GET) return;
      const auto& get = op.Cast<dd::LogicalGet>();
      const TableScan* scan = TableScan::Of(get);
      scan != nullptr ? AddSource(get, *scan, definition) : AddOtherSource(get, outside);
    });
    // This cause goes before any other, since it decides who may see the definition.
    if (!outside.empty()) definition.volatility = outside;
    dd::QueryResult::DeduplicateColumns(bound.names);
    for (size_t i = 0; i < bound.names.size(); ++i) {
      view.fields.push_back(MakeField(client.context(), Text(bound.names[i]), bound.types[i]));
    }
  });
  return view;
}

ViewDefinition Rebind(Client& client, const Object& view, const Object& changed,
                      bool shows_new_columns) {
  auto old = ViewDefinition::Of(view);
  std::shared_ptr<Client> bare =
      BorrowForView(client.engine(), client.transaction(), client.monitor(), view);
  // A plain view decides what the owner's rights are used to read, so whoever changes it must be
  // able to read all of that. A table's owner needs no rights on the views above it.
  bare->SetAccess(changed.kind == ObjectKind::kView ? client.access() : Access());
  bare->stored_names().shows_new_columns = shows_new_columns;
  // A new body may use anything.
  if (!changed.HasRows() && changed.kind != ObjectKind::kFunction)
    bare->stored_names().uses.reset();
  BoundView bound = BindView(*bare, old.query, old.context);
  SchemaPtr schema = client.transaction().Table(view.id)->schema;
  for (const Field& stored : schema->fields) {
    if (std::ranges::none_of(bound.fields,
                             [&](const Field& f) { return SameName(f.name, stored.name); })) {
      Refuse("its query would no longer give the column \"", stored.name, "\".");
    }
  }
  return bound.definition;
}

}  // namespace

BoundView BindNewView(Client& client, const std::string& query) {
  return BindView(client, query, client.CurrentSqlContext());
}

void RebindViewsUsing(Client& client, const Object& object, const std::vector<FieldId>& columns) {
  Transaction& transaction = client.transaction();
  for (const ObjectPtr& view : ViewsUsing(transaction.objects(), object.id)) {
    Object rebound = *view;
    // A replaced plain view may need columns that the source has gained since.
    for (bool shows_new_columns : {false, true}) {
      try {
        rebound.definition = ToBytes(Rebind(client, *view, object, shows_new_columns));
        // This is only a check, so the rights of the view's owner must not decide it.
        Object unowned = rebound;
        SetDefiner(unowned, std::nullopt);
        RequireMaintainable(client, unowned);
        break;
      } catch (const InvalidStatementError& error) {
        if (!shows_new_columns) continue;
        Refuse("This change to ", object.name.ToString(), " would break materialized view ",
               view->name.ToString(), ": ", error.what());
      }
    }
    auto definition = ViewDefinition::Of(*view);
    if (!columns.empty() &&
        std::ranges::none_of(columns,
                             std::bind_front(&ViewSource::Reads, definition.FindSource(object.id))))
      continue;
    RequireSoundSources(transaction, *transaction.Put(std::move(rebound)));
  }
}

std::shared_ptr<Client> BorrowForView(Engine& engine, Transaction& transaction, Monitor& monitor,
                                      const Object& view) {
  auto definition = ViewDefinition::Of(view);
  std::shared_ptr<Client> client = engine.Borrow(transaction, monitor, definition.context);
  client->SetAccess(OwnerOf(transaction, view));
  client->stored_names().sources = definition.sources;
  client->stored_names().uses = definition.uses;
  return client;
}

}  // namespace upwell::sql
