// The stage for an operator that treats each group or partition apart from the others.

#include <arrow/array.h>

#include <algorithm>
#include <utility>

#include "sql/incremental/stage.h"
#include "sql/incremental/totals.h"
#include "table/reconciler.h"

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;

// Below this DuckDB adds floats in the order of the rows, and recomputing gives the very same bits.
constexpr double kRowsOfSmallInput = 100'000;
// Past this share of a large input, picking out the keys costs more than it saves.
constexpr double kShareWorthPicking = 0.25;

// Plain equality lets DuckDB pass the keys down to a scan.
JoinTerm SameKey(Scalar left, const Column& right, bool may_be_null) {
  return {std::move(left),
          may_be_null || right.type.IsNested() ? dd::ExpressionType::COMPARE_NOT_DISTINCT_FROM
                                               : dd::ExpressionType::COMPARE_EQUAL,
          Ref(right)};
}

class KeyedStage : public Stage {
 public:
  KeyedStage(const RelationPtr& op, Relations above)
      : Stage(op->input(), std::move(above)), op_(op) {}

  RelationPtr Over(RelationPtr input) const override {
    if (totals_) return FromStates(Summarize(std::move(input), keys_, totals_->States()));
    Relation op = *op_;
    op.inputs = {Extend(std::move(input), keys_)};
    op.columns.clear();
    return Above(Make(std::move(op)));
  }

  std::string Describe() const override {
    if (totals_) return "Adjust the totals of the groups affected";
    if (IsAggregate()) return "Recompute the groups affected";
    return keys_.empty() ? "Recompute the one partition, if it is affected"
                         : "Recompute the partitions affected";
  }

  double RowsPerInputRow(double /*ratio*/) const override { return 1; }

  bool Apply(const StageRun& run) const override {
    if (keys_.empty() && !IsAggregate()) return false;
    bool is_small = Estimate::Of(*input()).scanned < kRowsOfSmallInput;
    Affected affected = FindAffected(run, totals_ && !(is_small && totals_->HasFloatSum()));
    if (!affected.keys) return true;
    std::vector<Address> addresses;
    double stale = 0;
    run.queries.ForEachBatch(affected.keys, {affected.address, affected.is_stale}, [&](Batch rows) {
      stale += static_cast<double>(static_cast<const arrow::BooleanArray&>(*rows[1]).true_count());
      for (int64_t row = 0; Address address : Int64Values(*rows[0])) {
        if (rows[0]->IsValid(row++)) addresses.push_back(address);
      }
    });
    if (run.weighs_cost && !is_small &&
        stale > kShareWorthPicking * static_cast<double>(run.stored->RowCount())) {
      return false;
    }

    RelationPtr adjusted;
    if (affected.is_adjusted) {
      adjusted = FromStates(Filter(affected.keys, Ref(*affected.is_adjusted)));
    }
    RelationPtr recomputed = stale > 0 ? Over(StaleInput(run, affected)) : nullptr;
    Exchange(run, addresses, Union({adjusted, recomputed}));
    return true;
  }

 private:
  // A row for each key that the change has, and for each stored row with that key.
  struct Affected {
    RelationPtr keys;
    Column address = Column::New(dd::LogicalType::BIGINT);
    Column is_stale = Column::New(dd::LogicalType::BOOLEAN);
    // Its new states are beside it. A group that is neither stale nor adjusted has gone.
    std::optional<Column> is_adjusted;
  };

  void Exchange(const StageRun& run, const std::vector<Address>& old_rows,
                const RelationPtr& new_rows) const {
    const Schema& schema = *run.stored->schema;
    Fields fields = schema.All();
    Fields keys = FieldsOf(run, ColumnsOf(keys_));
    Fields identity = IsAggregate() ? keys : fields;
    // A row may look the same under another hidden key, and then it has not changed.
    bool hides_key = !schema.fields.empty() && std::ranges::any_of(keys, [&](const Field* key) {
      return schema.IsBookkeeping(*key);
    });
    Reconciler table(run.transaction, run.table, hides_key ? schema.Visible() : identity);
    table.Retire(old_rows);
    std::vector<Batch> changed;
    auto place = [&](const Batch& rows) { table.Append(Take(rows, table.Update(fields, rows))); };
    run.queries.ForEachBatch(new_rows, columns(), [&](const Batch& rows) {
      hides_key ? changed.push_back(Take(rows, table.Update(fields, rows))) : place(rows);
    });
    if (hides_key) table.IdentifyBy(identity);
    std::ranges::for_each(changed, place);
    table.Finish();
  }

  bool IsAggregate() const { return op_->kind == Kind::kAggregate; }

  Columns Plan(dd::ClientContext& context, uint64_t /*seed*/) override {
    keys_ = op_->groups;
    for (const Scalar& key : PartitionKeys(*op_)) {
      Definition named = Definition::Of(key);
      if (std::ranges::count(keys_, named.column, &Definition::column) == 0) keys_.push_back(named);
    }
    Columns stored = ColumnsOf(keys_);
    if (!IsAggregate()) return stored;
    ColumnSet wanted = Wanted();
    Definitions aggregates = op_->defined;
    std::erase_if(aggregates,
                  [&](const Definition& each) { return !wanted.contains(each.column); });
    totals_ = Totals::For(context, aggregates);
    if (totals_) std::ranges::copy(ColumnsOf(totals_->States()), std::back_inserter(stored));
    return stored;
  }

  RelationPtr FromStates(RelationPtr states) const {
    return Above(Extend(std::move(states), totals_->results()));
  }

  Affected FindAffected(const StageRun& run, bool adjusts) const {
    Affected affected;
    // The stored columns need names of their own, beside the new values of the same.
    Relation scan{
        .kind = Kind::kScan, .source = std::make_shared<Source>(*source()), .snapshot = run.stored};
    std::map<Column, Column> stored;
    for (const auto& [column, position] : source()->positions) {
      scan.defined.push_back({stored[column] = Column::New(column.type)});
      scan.source->positions[stored[column]] = position;
    }
    scan.defined.push_back({affected.address});
    scan.source->positions[affected.address] = kAddressColumn;
    std::vector<JoinTerm> terms;
    for (const Column& key : ColumnsOf(keys_)) {
      const Field& field = *FieldsOf(run, {key}).front();
      terms.push_back(
          SameKey(Ref(key), stored[key],
                  std::ranges::any_of(run.stored->fragments, [&](const FragmentPtr& held) {
                    return held->BoundsOf(field).has_null;
                  })));
    }

    Column is_new = Column::New(dd::LogicalType::BOOLEAN);
    auto with_stored = [&](Definitions aggregates) {
      Definitions groups = keys_.empty() ? Definitions{Definition::Of(Truth(true))} : keys_;
      return Join(dd::JoinType::LEFT,
                  Summarize(run.delta.Signed(input(), is_new), groups, std::move(aggregates)),
                  Make(scan), terms);
    };
    Columns kept = ColumnsOf(keys_);
    kept.insert(kept.end(), {affected.address, affected.is_stale});
    RelationPtr rows;
    if (adjusts) {
      auto [states, has_rows, is_stale] = totals_->Adjust(is_new, stored, with_stored);
      Scalar stays = keys_.empty() ? Truth(true) : has_rows;
      kept.push_back(affected.is_adjusted.emplace(Column::New(dd::LogicalType::BOOLEAN)));
      rows = Extend(states, {{affected.is_stale, Both(stays, is_stale)},
                             {kept.back(), Both(stays, Unless(is_stale))}});
      std::ranges::copy(ColumnsOf(totals_->States()), std::back_inserter(kept));
    } else {
      rows = Extend(with_stored({}), {{affected.is_stale, Truth(true)}});
    }
    affected.keys = run.queries.Collect(rows, kept);
    return affected;
  }

  RelationPtr StaleInput(const StageRun& run, const Affected& affected) const {
    RelationPtr rows = Delta::At(input(), Version::kAfter);
    if (keys_.empty()) return rows;
    Columns keys = ColumnsOf(keys_);
    Columns names;
    std::vector<JoinTerm> terms;
    for (const Definition& key : keys_) {
      names.push_back(Column::New(key.column.type));
      terms.push_back(
          SameKey(key.value, names.back(), run.queries.HasNull(affected.keys, key.column)));
    }
    return Join(dd::JoinType::SEMI, rows,
                Rename(Filter(affected.keys, Ref(affected.is_stale)), keys, names), terms);
  }

  RelationPtr op_;
  Definitions keys_;
  std::optional<Totals> totals_;
};

}  // namespace

std::unique_ptr<Stage> MakeKeyedStage(const RelationPtr& op, Relations above) {
  return std::make_unique<KeyedStage>(op, std::move(above));
}

}  // namespace upwell::sql::incremental
