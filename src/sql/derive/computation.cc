#include "sql/derive/computation.h"

#include <arrow/array.h>

#include "sql/catalog/entry_cache.h"
#include "sql/convert/column_builder.h"
#include "sql/convert/column_view.h"
#include "sql/convert/types.h"
#include "sql/derive/lookups.h"
#include "sql/engine.h"
#include "sql/errors.h"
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

 protected:
  std::string UnsupportedAggregateMessage() override { RefuseNotRowLocal(); }
  std::string UnsupportedUnnestMessage() override { RefuseNotRowLocal(); }
  dd::BindResult BindExpression(dd::unique_ptr<dd::ParsedExpression>& expression, dd::idx_t depth,
                                bool is_root) override {
    dd::ExpressionClass kind = expression->GetExpressionClass();
    if (kind == dd::ExpressionClass::WINDOW || kind == dd::ExpressionClass::SUBQUERY)
      RefuseNotRowLocal();
    return dd::ExpressionBinder::BindExpression(expression, depth, is_root);
  }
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
  BoundComputation bound{RowBinder(*binder, context).Bind(parsed), {}, {}, lookups.objects};
  if (!lookups.temporary.empty())
    Refuse("A computed column cannot use the temporary ", lookups.temporary, ".");
  if (bound.expression->IsVolatile() || !bound.expression->IsConsistent() ||
      lookups.ReadsSession() || lookups.functions.contains("cell_state")) {
    Refuse("A computed column must be deterministic, and ", computation.expression,
           " can give another value for the same row.");
  }

  ForEachColumnRef(
      bound.expression, [&](dd::BoundColumnRefExpression& reference, ExpressionPtr& slot) {
        const NamedField& column = columns[reference.Binding().column_index];
        size_t index =
            std::ranges::find(bound.inputs, column.id, &NamedField::id) - bound.inputs.begin();
        if (index == bound.inputs.size()) {
          bound.inputs.push_back(column);
          bound.input_types.push_back(reference.GetReturnType());
        }
        slot = dd::make_uniq<dd::BoundReferenceExpression>(bound.input_types[index], index);
      });
  return bound;
}

Field BindField(Client& client, const Schema& schema, const std::string& name,
                Computation computation, const std::vector<NamedField>& columns) {
  Field field;
  client.WithCatalog([&] {
    BoundComputation bound = Bind(client, schema, computation, columns);
    field = MakeField(client.context(), name, bound.expression->GetReturnType());
    computation.id = RandomNumber();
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
  return client;
}

class SqlFunction : public CellFunction {
 public:
  SqlFunction(std::shared_ptr<Client> client, BoundComputation bound)
      : client_(std::move(client)), bound_(std::move(bound)) {}

  CellResults Compute(const Batch& inputs, uint32_t rows, Monitor& monitor) override {
    Run run{dd::ExpressionExecutor(client_->context(), *bound_.expression),
            ColumnBuilder(bound_.expression->GetReturnType())};
    run.output.Initialize(dd::Allocator::DefaultAllocator(), {bound_.expression->GetReturnType()});
    FromDuckDb([&] {
      ForEachChunk(inputs, rows, bound_.input_types, [&](dd::DataChunk& chunk, int64_t first) {
        monitor.Check();
        Evaluate(run, chunk, first);
      });
    });
    return {run.values.Finish(), std::move(run.failures)};
  }

 private:
  struct Run {
    dd::ExpressionExecutor executor;
    ColumnBuilder values;
    dd::DataChunk output;
    std::map<uint32_t, std::string> failures;
  };

  // An error names no row, so the rows are tried again in parts until it has one.
  static void Evaluate(Run& run, dd::DataChunk& chunk, int64_t first) {
    constexpr dd::idx_t kParts = 16;
    std::string message;
    run.output.Reset();
    try {
      run.executor.Execute(chunk, run.output);
      return run.values.Append(run.output.data[0], chunk.size());
    } catch (const dd::Exception& exception) {
      dd::ErrorData error(exception);
      using enum dd::ExceptionType;
      if (error.Type() == OUT_OF_MEMORY || error.Type() == INTERNAL || error.Type() == INTERRUPT)
        throw;
      message = error.Message();
    }
    if (chunk.size() == 1) {
      run.failures[first] = std::move(message);
      return run.values.Append(dd::Vector(dd::Value(run.output.data[0].GetType()), dd::count_t(1)),
                               1);
    }
    dd::idx_t step = (chunk.size() + kParts - 1) / kParts;
    for (dd::idx_t begin = 0; begin < chunk.size(); begin += step) {
      dd::idx_t count = std::min(step, chunk.size() - begin);
      dd::DataChunk part;
      if (chunk.ColumnCount() > 0) part.InitializeEmpty(chunk.GetTypes());
      part.Slice(chunk, dd::SelectionVector(begin, count), count);
      Evaluate(run, part, first + static_cast<int64_t>(begin));
    }
  }

  std::shared_ptr<Client> client_;
  BoundComputation bound_;
};

}  // namespace

Field DeclareComputed(Client& client, const Object& table, const Schema& schema,
                      const std::string& name, const std::string& expression) {
  Computation computation{.expression = expression,
                          .table_alias = table.name.name,
                          .context = client.CurrentSqlContext()};
  // The user's session knows its temporary objects; a bare one gives the type that a refresh gets.
  Field field = BindField(client, schema, name, computation, ColumnsOf(schema));
  return RebindComputed(client, schema, field);
}

Field RebindComputed(Client& client, const Schema& schema, const Field& field) {
  const Computation& computation = field.computation.value();
  auto bare = BorrowFor(client.engine(), client.transaction(), client.monitor(), computation);
  Field rebound = BindField(*bare, schema, field.name, computation, computation.inputs);
  rebound.id = field.id;
  return rebound;
}

const Field& RequireComputed(const Schema& schema, const std::string& column) {
  const Field& field = schema.Get(column);
  if (!field.computation) Refuse("Column \"", field.name, "\" is not a computed column.");
  return field;
}

std::unique_ptr<CellFunction> CompileComputed(Engine& engine, const Schema& schema,
                                              const Field& field) {
  const Computation& computation = field.computation.value();
  Transaction transaction(engine.store());
  Monitor monitor;
  std::shared_ptr<Client> client = BorrowFor(engine, transaction, monitor, computation);
  BoundComputation bound;
  client->WithCatalog([&] {
    bound = Bind(*client, schema, computation, computation.inputs);
    bound.expression =
        dd::BoundCastExpression::AddCastToType(client->context(), std::move(bound.expression),
                                               engine.TypeOf(client->context(), field.sql_type));
  });
  return std::make_unique<SqlFunction>(std::move(client), std::move(bound));
}

}  // namespace upwell::sql
