// The stages in which each row of the input gives one stored row, which is found again by value.

#include <arrow/array.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sql/convert/column_builder.h"
#include "sql/convert/types.h"
#include "sql/incremental/stage.h"
#include "table/reconciler.h"
#include "table/row_finder.h"

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;

// The rows of a change that are left once an old row and an equal new one have cancelled out.
class NetChange {
 public:
  NetChange(Queries& queries, const RelationPtr& rows, Columns columns, size_t compared,
            const Column& is_new)
      : queries_(queries), columns_(std::move(columns)) {
    columns_.push_back(is_new);
    ColumnSet distinct(columns_.begin(), columns_.end());
    rows_ = queries.Collect(rows, {distinct.begin(), distinct.end()});
    uint64_t seed = RandomNumber();
    DigestIndex old_rows;
    std::vector<std::pair<Digest, size_t>> new_rows;
    queries.ForEachBatch(rows_, columns_, [&](Batch batch) {
      auto signs = std::static_pointer_cast<arrow::BooleanArray>(batch.back());
      batch.resize(compared);
      for (int64_t row = 0; Digest digest : DigestRows(batch, seed)) {
        bool is_added = signs->Value(row++);
        is_added ? static_cast<void>(new_rows.emplace_back(digest, fates_.size()))
                 : old_rows.Add(digest, fates_.size());
        fates_.push_back(is_added ? Fate::kAdded : Fate::kRemoved);
      }
    });
    for (const auto& [digest, row] : new_rows) {
      if (auto twin = old_rows.Take(digest)) fates_[row] = fates_[*twin] = Fate::kCancelled;
    }
  }

  enum class Fate : uint8_t { kRemoved, kAdded, kCancelled };
  void ForEach(Fate fate, const std::function<void(Batch)>& visit) const {
    if (std::ranges::find(fates_, fate) == fates_.end()) return;
    auto next = fates_.begin();
    queries_.ForEachBatch(rows_, columns_, [&](Batch batch) {
      Indices chosen;
      for (uint32_t row = 0; row < batch.front()->length(); ++row) {
        if (*next++ == fate) chosen.push_back(row);
      }
      batch.pop_back();
      if (!chosen.empty()) visit(Take(batch, chosen));
    });
  }

 private:
  Queries& queries_;
  Columns columns_;
  RelationPtr rows_;
  std::vector<Fate> fates_;
};

class RowStage : public Stage {
 public:
  using Stage::Stage;

  RelationPtr Over(RelationPtr input) const override { return Above(std::move(input)); }
  std::string Describe() const override { return "Apply the added and removed rows"; }

  bool Apply(const StageRun& run) const override {
    Column is_new = Column::New(dd::LogicalType::BOOLEAN);
    // Any pairing of old and new rows is right, and the first column is most often a key.
    Reconciler table(run.transaction, run.table, FieldsOf(run, {columns().front()}));
    Replace(run, Over(run.delta.Signed(input(), is_new)), is_new, {}, table,
            [&](Batch rows) { table.Append(std::move(rows)); });
    table.Finish();
    return true;
  }

 protected:
  Columns Plan(dd::ClientContext& /*context*/, uint64_t /*seed*/) override { return {}; }

  // `change` gives the stored columns, or some of them and the `extra` ones. Rows that take no old
  // row's place go to `insert`, with those columns.
  void Replace(const StageRun& run, const RelationPtr& change, const Column& is_new,
               const Columns& extra, Reconciler& table, const std::function<void(Batch)>& insert,
               bool may_miss = false) const {
    if (!change) return;
    Fields all = run.stored->schema->All();
    Fields fields;
    Columns known;
    for (size_t i = 0; i < all.size(); ++i) {
      if (!change->columns.contains(columns()[i])) continue;
      fields.push_back(all[i]);
      known.push_back(columns()[i]);
    }
    known.insert(known.end(), extra.begin(), extra.end());
    NetChange net(run.queries, change, known, fields.size(), is_new);
    RowFinder finder(run.transaction.store().reader(), run.stored, fields);
    net.ForEach(NetChange::Fate::kRemoved, [&](Batch rows) {
      rows.resize(fields.size());
      finder.Seek(rows);
    });
    table.Retire(finder.Find());
    if (finder.missing() > 0 && !may_miss) {
      throw DataError("the query no longer gives the rows that it gave for the same data");
    }
    net.ForEach(NetChange::Fate::kAdded, [&](const Batch& rows) {
      Indices homeless = table.Update(fields, rows);
      if (!homeless.empty()) insert(Take(rows, homeless));
    });
  }
};

Scalar DigestOf(const Columns& columns, uint64_t seed) {
  auto run = [seed](dd::DataChunk& input, dd::ExpressionState& /*state*/, dd::Vector& result) {
    BatchBuilder rows(input.GetTypes());
    rows.Append(input);
    auto* out = dd::FlatVector::GetDataMutable<dd::uhugeint_t>(result);
    for (Digest digest : DigestRows(rows.Finish(), seed)) *out++ = {digest.high, digest.low};
  };
  Scalars arguments = {Truth(true)};
  Types types = {dd::LogicalType::BOOLEAN};
  for (const Column& column : columns) {
    if (!StorageTypeOf(column.type))
      throw Unmaintainable("values of type " + column.type.ToString());
    arguments.push_back(Ref(column));
    types.push_back(column.type);
  }
  dd::ScalarFunction function("upwell_digest", types, dd::LogicalType::UHUGEINT, run);
  function.SetNullHandling(dd::FunctionNullHandling::SPECIAL_HANDLING);
  return Call(function, arguments);
}

// A digest of the arguments stands in for the results, so no old row is ever computed again.
class CallStage : public RowStage {
 public:
  explicit CallStage(const RelationPtr& calls)
      : RowStage(calls->input(), {}), calls_(calls->defined) {}

  RelationPtr Over(RelationPtr input) const override {
    return Extend(WithDigest(std::move(input)), calls_);
  }
  std::string Describe() const override { return "Call Python for the rows with new arguments"; }
  bool IsPrecious() const override { return true; }

  bool Apply(const StageRun& run) const override {
    Column is_new = Column::New(dd::LogicalType::BOOLEAN);
    RelationPtr change = WithDigest(run.delta.Signed(input(), is_new));
    if (!change) return true;
    Columns given = columns();
    std::erase_if(given, [&](const Column& column) { return !change->columns.contains(column); });
    given.insert(given.end(), arguments_.begin(), arguments_.end());
    RelationPtr uncalled = run.queries.NewCollection(given);
    Reconciler table(run.transaction, run.table, FieldsOf(run, ColumnsOf(digest_)));
    Replace(run, change, is_new, arguments_, table,
            [&](const Batch& rows) { Queries::Append(*uncalled, rows); });
    if (uncalled->collection->Count() > 0) {
      run.queries.ForEachBatch(Extend(uncalled, calls_), columns(),
                               [&](Batch rows) { table.Append(std::move(rows)); });
    }
    table.Finish();
    return true;
  }

 private:
  Columns Plan(dd::ClientContext& /*context*/, uint64_t seed) override {
    ColumnSet wanted = Wanted();
    std::erase_if(calls_, [&](const Definition& call) { return !wanted.contains(call.column); });
    ColumnSet arguments;
    for (const Definition& call : calls_) AddReferences(call.value, arguments);
    arguments_.assign(arguments.begin(), arguments.end());
    digest_ = {Definition::Of(DigestOf(arguments_, seed))};
    return ColumnsOf(digest_);
  }

  RelationPtr WithDigest(RelationPtr rows) const { return Above(Extend(std::move(rows), digest_)); }

  Definitions calls_;
  Columns arguments_;
  Definitions digest_;
};

// Its rows are stored in order, beside their sort keys as bytes.
class OrderedStage : public RowStage {
 public:
  OrderedStage(const RelationPtr& top, RelationPtr order, Relations above)
      : RowStage(order->input(), std::move(above)), top_(top), order_(std::move(order)) {
    if (top != order_) limit_ = RowLimit(*top);
  }

  RelationPtr Over(RelationPtr input) const override {
    RelationPtr rows = WithInputs(*order_, {std::move(input)});
    return Above(Extend(limit_ ? WithInputs(*top_, {rows}) : rows, key_));
  }
  std::string Describe() const override {
    return limit_ ? Concat("Keep the first ", *limit_,
                           " rows in order, and look for more if they run short")
                  : "Merge the added and removed rows into the order";
  }
  std::optional<Column> SortKey() const override { return key_.front().column; }

  bool Apply(const StageRun& run) const override {
    Column is_new = Column::New(dd::LogicalType::BOOLEAN);
    const Column& key_column = key_.front().column;
    const Field& key = *FieldsOf(run, {key_column}).front();
    RelationPtr change = Extend(run.delta.Signed(input(), is_new), key_);
    // Rows past the last stored one are unknown, so changes among them are of no interest.
    bool is_cut_off = run.stored->RowCount() == limit_;
    if (is_cut_off) {
      change =
          Filter(change, Compare(Ref(key_column), dd::ExpressionType::COMPARE_LESSTHANOREQUALTO,
                                 LastKey(run, key)));
    }
    RelationPtr added = run.queries.NewCollection(columns());
    Reconciler table(run.transaction, run.table, {&key});
    Replace(
        run, Above(change), is_new, {}, table,
        [&](const Batch& rows) { Queries::Append(*added, rows); }, /*may_miss=*/is_cut_off);
    if (added->collection->Count() > 0) {
      run.queries.ForEachBatch(Sorted(added), columns(),
                               [&](Batch rows) { table.InsertInOrder(key, std::move(rows)); });
    }
    table.Finish();
    if (limit_) table.KeepFirst(*limit_);
    return !is_cut_off || run.transaction.Table(run.table)->RowCount() == limit_;
  }

 private:
  Columns Plan(dd::ClientContext& context, uint64_t /*seed*/) override {
    Scalars parts;
    auto key = order_->operands.begin();
    for (const dd::BoundOrderByNode& order : order_->original->Cast<dd::LogicalOrder>().orders) {
      parts.insert(parts.end(), {*key++, Constant(dd::Value(order.GetOrderModifier()))});
    }
    // Without some text in it, a short key would be a number.
    parts.insert(parts.end(), {Constant(dd::Value("")), Constant(dd::Value("ASC NULLS LAST"))});
    key_ = {Definition::Of(Call(context, "create_sort_key", parts))};
    by_key_.orders.emplace_back(dd::OrderType::ASCENDING, dd::OrderByNullType::NULLS_LAST, nullptr);
    return ColumnsOf(key_);
  }

  static Scalar LastKey(const StageRun& run, const Field& key) {
    const Fragment& last = *run.stored->fragments.back();
    uint32_t position = last.Live().Max();
    ArrayPtr value =
        run.transaction.store().reader().Read(last, key, Bitmap::Range(position, position + 1));
    return Constant(
        dd::Value::BLOB_RAW(static_cast<const arrow::LargeBinaryArray&>(*value).GetString(0)));
  }

  RelationPtr Sorted(RelationPtr rows) const {
    rows = Make({.kind = Kind::kOrder,
                 .inputs = {std::move(rows)},
                 .operands = {Ref(key_.front().column)},
                 .original = &by_key_});
    return limit_ ? Make({.kind = Kind::kLimit, .inputs = {rows}, .original = top_->original})
                  : rows;
  }

  RelationPtr top_;
  RelationPtr order_;
  std::optional<uint64_t> limit_;
  Definitions key_;
  dd::LogicalOrder by_key_{{}};
};

}  // namespace

std::unique_ptr<Stage> MakeRowStage(RelationPtr rows) {
  return std::make_unique<RowStage>(std::move(rows), Relations());
}

std::unique_ptr<Stage> MakeCallStage(const RelationPtr& calls) {
  return std::make_unique<CallStage>(calls);
}

std::unique_ptr<Stage> MakeOrderedStage(const RelationPtr& top, Relations above) {
  return std::make_unique<OrderedStage>(top, top->kind == Kind::kOrder ? top : top->input(),
                                        std::move(above));
}

}  // namespace upwell::sql::incremental
