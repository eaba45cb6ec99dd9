#include "sql/derive/computation.h"

#include "sql/catalog/entry_cache.h"
#include "sql/convert/types.h"
#include "sql/derive/cell_program.h"
#include "sql/derive/lookups.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/plan/volatility.h"
#include "sql/plan/walk.h"

namespace upwell::sql {
namespace {

struct BoundComputation {
  ExpressionPtr expression;  // Over `inputs`, by position.
  std::vector<NamedField> inputs;
  Types input_types;
  std::vector<ObjectPtr> objects;
};

[[noreturn]] void RefuseNotRowLocal() {
  Refuse(
      "A computed column must be row-local: it cannot use subqueries, aggregates, window "
      "functions or UNNEST. Use a materialized view for those.");
}

// Macros are expanded as they are bound, so this sees into them.
class RowBinder : public dd::ExpressionBinder {
 public:
  using dd::ExpressionBinder::ExpressionBinder;

  // By position. Binding may fold one away, as in typeof(x), and then needs it again next time.
  const std::set<size_t>& named_columns() const { return named_columns_; }

 protected:
  std::string UnsupportedAggregateMessage() override { RefuseNotRowLocal(); }
  std::string UnsupportedUnnestMessage() override { RefuseNotRowLocal(); }
  dd::BindResult BindExpression(dd::unique_ptr<dd::ParsedExpression>& expression, dd::idx_t depth,
                                bool is_root) override {
    dd::ExpressionClass kind = expression->GetExpressionClass();
    if (kind == dd::ExpressionClass::WINDOW || kind == dd::ExpressionClass::SUBQUERY)
      RefuseNotRowLocal();
    dd::BindResult result = dd::ExpressionBinder::BindExpression(expression, depth, is_root);
    if (const auto* column = dynamic_cast<dd::BoundColumnRefExpression*>(result.expression.get()))
      named_columns_.insert(column->Binding().column_index);
    return result;
  }

 private:
  std::set<size_t> named_columns_;
};

// `columns` are the names that the expression may use. Needs a DuckDB transaction.
BoundComputation Bind(Client& client, const Schema& schema, const Computation& computation,
                      const std::vector<NamedField>& columns) {
  dd::ClientContext& context = client.context();
  dd::vector<dd::Identifier> names;
  Types types;
  for (const NamedField& column : columns) {
    const Field* field = schema.Find(column.id);
    if (field == nullptr) Refuse("its input \"", column.name, "\" is gone.");
    names.emplace_back(column.name);
    types.push_back(client.engine().TypeOf(context, field->sql_type));
  }
  dd::shared_ptr<dd::Binder> binder = dd::Binder::CreateBinder(context);
  binder->bind_context.AddGenericBinding(binder->GenerateTableIndex(),
                                         dd::Identifier(computation.table_alias), names, types);
  Lookups lookups;
  lookups.Watch(client, *binder);
  auto parsed = dd::Parser(context).ParseSingleExpression(computation.expression);
  RowBinder row_binder(*binder, context);
  BoundComputation bound{row_binder.Bind(parsed), {}, {}, lookups.objects};
  if (!lookups.temporary.empty())
    Refuse("A computed column cannot use the temporary ", lookups.temporary, ".");
  if (!VolatileCallIn(*bound.expression).empty() || !lookups.volatile_function.empty() ||
      lookups.ReadsSession() || lookups.functions.contains("cell_state")) {
    Refuse("A computed column must be deterministic, and ", computation.expression,
           " can give another value for the same row.");
  }

  auto input_for = [&](size_t position) {
    size_t index = std::ranges::find(bound.inputs, columns[position].id, &NamedField::id) -
                   bound.inputs.begin();
    if (index == bound.inputs.size()) {
      bound.inputs.push_back(columns[position]);
      bound.input_types.push_back(types[position]);
    }
    return index;
  };
  ForEachColumnRef(
      bound.expression, [&](dd::BoundColumnRefExpression& column, ExpressionPtr& slot) {
        size_t index = input_for(column.Binding().column_index);
        slot = dd::make_uniq<dd::BoundReferenceExpression>(bound.input_types[index], index);
      });
  std::ranges::for_each(row_binder.named_columns(), input_for);
  return bound;
}

Field BindField(Client& client, const Schema& schema, const std::string& name,
                Computation computation, const std::vector<NamedField>& columns) {
  Field field;
  client.WithCatalog([&] {
    BoundComputation bound = Bind(client, schema, computation, columns);
    dd::LogicalType type = bound.expression->GetReturnType();
    if (computation.output)
      type = dd::LogicalType(dd::StructType::GetChildType(type, *computation.output));
    field = MakeField(client.context(), name, type);
    computation.inputs = std::move(bound.inputs);
    computation.pinned = std::move(bound.objects);
  });
  field.computation = std::move(computation);
  return field;
}

std::shared_ptr<Client> BorrowFor(Engine& engine, Transaction& transaction, Monitor& monitor,
                                  const Computation& computation) {
  std::shared_ptr<Client> client = engine.Borrow(transaction, monitor, computation.context);
  client->stored_names().objects = computation.pinned;
  client->stored_names().hides_other_functions = true;
  return client;
}

}  // namespace

std::vector<Field> DeclareComputed(Client& client, const Object& table, const Schema& schema,
                                   const std::vector<std::string>& names,
                                   const std::string& expression) {
  Computation computation{.id = RandomNumber(),
                          .expression = expression,
                          .table_alias = table.name.name,
                          .context = client.CurrentSqlContext()};
  // The user's session knows its temporary objects; a bare one gives the type that a refresh gets.
  Field whole = BindField(client, schema, names.front(), computation, ColumnsOf(schema));
  dd::LogicalType type;
  client.WithCatalog([&] { type = client.engine().TypeOf(client.context(), whole.sql_type); });
  bool has_members =
      type.InternalType() == dd::PhysicalType::STRUCT && type.id() != dd::LogicalTypeId::UNION;
  if (names.size() > 1 && (!has_members || dd::StructType::GetChildCount(type) != names.size())) {
    Refuse(names.size(), " columns need a STRUCT of as many members, but ", expression, " gives ",
           whole.sql_type, ".");
  }
  std::vector<Field> fields;
  computation = whole.Recipe();
  for (const std::string& name : names) {
    if (names.size() > 1) computation.output = static_cast<int>(fields.size());
    fields.push_back(RebindComputed(client, schema, {.name = name, .computation = computation}));
  }
  return fields;
}

Field RebindComputed(Client& client, const Schema& schema, const Field& field) {
  const Computation& computation = field.Recipe();
  auto bare = BorrowFor(client.engine(), client.transaction(), client.monitor(), computation);
  Field rebound = BindField(*bare, schema, field.name, computation, computation.inputs);
  rebound.id = field.id;
  return rebound;
}

const Field& RequireComputed(const Schema& schema, const std::string& column) {
  const Field& field = schema.Get(column);
  field.Recipe();
  return field;
}

std::unique_ptr<CellFunction> CompileComputed(Engine& engine, const Schema& schema,
                                              const Field& field) {
  const Computation& computation = field.Recipe();
  Transaction transaction(engine.store());
  Monitor monitor;
  std::shared_ptr<Client> client = BorrowFor(engine, transaction, monitor, computation);
  std::unique_ptr<CellFunction> function;
  client->WithCatalog([&] {
    BoundComputation bound = Bind(*client, schema, computation, computation.inputs);
    if (!computation.output) {
      bound.expression =
          dd::BoundCastExpression::AddCastToType(client->context(), std::move(bound.expression),
                                                 engine.TypeOf(client->context(), field.sql_type));
    }
    function = MakeCellProgram(client, std::move(bound.expression), bound.input_types);
  });
  return function;
}

}  // namespace upwell::sql
