#include "sql/derive/view_refresh.h"

#include "sql/convert/column_builder.h"
#include "sql/convert/types.h"
#include "sql/derive/view_binding.h"
#include "sql/engine.h"
#include "sql/errors.h"

namespace upwell::sql {

ViewOutcome RefreshInFull(Engine& engine, Transaction& transaction, const Object& view,
                          Operation operation, Monitor& monitor) {
  auto definition = ViewDefinition::Of(view);
  std::shared_ptr<Client> client = BorrowForView(engine, transaction, monitor, definition);
  dd::unique_ptr<dd::QueryResult> query = client->Submit(client->Parse(definition.query));
  dd::vector<dd::Identifier> names = query->GetNames();
  dd::QueryResult::DeduplicateColumns(names);

  auto schema = std::make_shared<Schema>(*transaction.Table(view.id)->schema);
  std::vector<dd::idx_t> columns;
  std::shared_ptr<Client> idle = engine.Borrow(transaction, monitor);
  idle->WithCatalog([&] {
    for (Field& field : schema->fields) {
      columns.push_back(std::ranges::find(names, dd::Identifier(field.name)) - names.begin());
      if (columns.back() == names.size())
        Refuse("The query no longer gives the column \"", field.name, "\".");
      FieldId id = field.id;
      field = MakeField(idle->context(), field.name, query->GetTypes()[columns.back()]);
      field.id = id;
    }
  });

  BatchBuilder rows(query->GetTypes(), columns);
  FragmentWriter writer(transaction.Files(view.id), schema->All());
  ViewOutcome outcome{.mode = "full"};
  client->ForEachChunk(std::move(query), [&](dd::DataChunk& chunk) {
    outcome.rows += static_cast<int64_t>(chunk.size());
    rows.Append(chunk);
    if (rows.IsFull()) writer.Add({rows.Finish()});
  });
  writer.Add({rows.Finish()});

  Draft& draft = transaction.Edit(view.id, operation);
  draft.Replace(schema, {});
  draft.Insert(writer.Finish());
  draft.SetSources(CurrentSources(transaction, definition));
  return outcome;
}

}  // namespace upwell::sql
