#include "sql/plan/reads.h"

#include <arrow/array.h>

#include "sql/convert/column_view.h"
#include "sql/plan/walk.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql {
namespace {

using Op = dd::LogicalOperatorType;

// A row can match a read if it meets all its conditions and has one of its keys.
class Read {
 public:
  Read(Client& client, const dd::LogicalGet& get)
      : context_(client.context()), reader_(client.transaction().store().reader()), get_(&get) {}

  void AddCondition(const dd::Expression& condition) {
    if (ExpressionPtr local = Localize(condition))
      condition_ = And(std::move(condition_), std::move(local));
  }
  bool AddKey(const dd::Expression& key, std::shared_ptr<std::set<dd::hash_t>> hashes) {
    ExpressionPtr local = Localize(key);
    if (!local) return false;
    keys_.push_back(std::move(local));
    key_hashes_ = std::move(hashes);
    return true;
  }
  bool IsNarrow() const { return condition_ || !keys_.empty(); }

  bool CouldMatch(const Snapshot& snapshot, const std::vector<FragmentRows>& rows) const try {
    bool matches = false;
    for (const auto& [fragment, positions] : rows) {
      for (Span span : fragment->Spans({})) {
        Bitmap some = positions & Bitmap::Range(span.begin, span.end);
        if (some.empty() || matches) continue;
        Batch columns;
        for (FieldId id : fields_)
          columns.push_back(reader_.Read(*fragment, snapshot.schema->Get(id), some));
        ForEachChunk(
            columns, static_cast<int64_t>(some.size()), types_,
            [&](dd::DataChunk& chunk, int64_t /*first*/) { matches |= AnyMatches(chunk); });
      }
    }
    return matches;
  } catch (const dd::Exception&) {
    return true;  // The read would have failed on that row, so the row matters to it.
  }

 private:
  // The expression over this read's own columns, or null if it depends on anything else.
  ExpressionPtr Localize(const dd::Expression& expression) {
    bool is_local =
        expression.IsConsistent() && !expression.IsVolatile() && !expression.HasParameter();
    ExpressionPtr local = expression.Copy();
    ForEachColumnRef(local, [&](dd::BoundColumnRefExpression& column, ExpressionPtr& slot) {
      is_local &= column.Binding().table_index == get_->table_index &&
                  !get_->GetColumnIndex(column.Binding()).IsVirtualColumn();
      if (!is_local) return;
      dd::idx_t index = get_->GetColumnIndex(column.Binding()).GetPrimaryIndex();
      fields_.push_back(TableScan::Of(*get_)->entry.fields()[index]->id);
      types_.push_back(column.GetReturnType());
      slot = dd::make_uniq<dd::BoundReferenceExpression>(types_.back(), types_.size() - 1);
    });
    return is_local ? std::move(local) : nullptr;
  }

  bool AnyMatches(dd::DataChunk& chunk) const {
    if (condition_) {
      dd::SelectionVector passed(STANDARD_VECTOR_SIZE);
      dd::idx_t count =
          dd::ExpressionExecutor(context_, *condition_).SelectExpression(chunk, passed);
      if (count == 0) return false;
      chunk.Slice(passed, count);
    }
    if (keys_.empty()) return true;
    Types key_types;
    for (const ExpressionPtr& key : keys_) key_types.push_back(key->GetReturnType());
    dd::DataChunk keys;
    keys.Initialize(context_, key_types);
    dd::ExpressionExecutor(context_, keys_).Execute(chunk, keys);
    dd::Vector hashes(dd::LogicalType::HASH, keys.size());
    keys.Hash(hashes);
    for (dd::idx_t i = 0; i < keys.size(); ++i) {
      if (key_hashes_->contains(hashes.GetValue(i).GetValue<dd::hash_t>())) return true;
    }
    return false;
  }

  dd::ClientContext& context_;
  const CellReader& reader_;
  const dd::LogicalGet* get_;  // Valid only while conditions are added.
  std::vector<FieldId> fields_;
  Types types_;
  ExpressionPtr condition_;
  Expressions keys_;
  std::shared_ptr<std::set<dd::hash_t>> key_hashes_;
};

bool JudgesByRow(const dd::LogicalGet& get) {
  return OptionReader::ForTable(TableScan::Of(get)->entry.object()).Text("conflict_scope") ==
         "rows";
}

class ReadFinder {
 public:
  explicit ReadFinder(Client& client) : client_(client) {}

  // `conditions` are those that every row of `op` must meet to make any difference.
  void Visit(dd::LogicalOperator& op, std::vector<const dd::Expression*> conditions) {
    switch (op.type) {
      case Op::LOGICAL_GET:
        Note(op.Cast<dd::LogicalGet>(), conditions);
        break;
      case Op::LOGICAL_FILTER:
        op.Cast<dd::LogicalFilter>().SplitPredicates();
        for (const ExpressionPtr& condition : op.expressions) conditions.push_back(condition.get());
        return Visit(*op.children[0], conditions);
      case Op::LOGICAL_PROJECTION:
        for (const dd::Expression*& condition : conditions) {
          condition = Inline(*condition, op.Cast<dd::LogicalProjection>());
        }
        return Visit(*op.children[0], conditions);
      case Op::LOGICAL_MERGE_INTO:
        merge_ = &op.Cast<dd::LogicalMergeInto>();
        break;
      case Op::LOGICAL_CROSS_PRODUCT:
      case Op::LOGICAL_ANY_JOIN:
      case Op::LOGICAL_DEPENDENT_JOIN:
      case Op::LOGICAL_COMPARISON_JOIN:
        return VisitJoin(op, conditions);
      default:
        break;
    }
    for (auto& child : op.children) Visit(*child, {});
  }

 private:
  void VisitJoin(dd::LogicalOperator& op, const std::vector<const dd::Expression*>& conditions) {
    using enum dd::JoinType;
    dd::JoinType type =
        op.type == Op::LOGICAL_CROSS_PRODUCT ? INNER : op.Cast<dd::LogicalJoin>().join_type;
    // A row on a side that an outer join pads matters even if it fails a later condition.
    bool pads_left = type == RIGHT || type == OUTER;
    const std::vector<const dd::Expression*> none;
    bool is_merge_join = merge_ != nullptr && merge_->children[0]->children[0].get() == &op &&
                         op.type == Op::LOGICAL_COMPARISON_JOIN && type == LEFT &&
                         !merge_->source_marker.IsValid();
    Visit(*op.children[0], pads_left ? none : conditions);
    if (is_merge_join) merge_join_ = &op.Cast<dd::LogicalComparisonJoin>();
    Visit(*op.children[1], type == INNER || type == RIGHT ? conditions : none);
  }

  const dd::Expression* Inline(const dd::Expression& condition, dd::LogicalProjection& projection) {
    ExpressionPtr& copy = inlined_.emplace_back(condition.Copy());
    ForEachColumnRef(copy, [&](dd::BoundColumnRefExpression& column, ExpressionPtr& slot) {
      if (column.Binding().table_index == projection.table_index) {
        slot = projection.GetExpression(column.Binding()).Copy();
      }
    });
    return copy.get();
  }

  void Note(const dd::LogicalGet& get, const std::vector<const dd::Expression*>& conditions) {
    const TableScan* scan = TableScan::Of(get);
    if (scan == nullptr || scan->entry.shape().old_version) return;
    ReadTest test;
    if (JudgesByRow(get)) {
      auto read = std::make_shared<Read>(client_, get);
      for (const dd::Expression* condition : conditions) read->AddCondition(*condition);
      if (merge_join_ != nullptr) AddMergeKeys(*read);
      if (read->IsNarrow()) test = std::bind_front(&Read::CouldMatch, read);
    }
    client_.transaction().NoteRead(scan->entry.object().id, std::move(test));
  }

  // Every source row reaches the sink, which notes the keys that it looked for.
  void AddMergeKeys(Read& read) {
    auto hashes = std::make_shared<std::set<dd::hash_t>>();
    for (const dd::JoinCondition& condition : merge_join_->conditions) {
      bool is_equality =
          condition.IsComparison() &&
          (condition.GetComparisonType() == dd::ExpressionType::COMPARE_EQUAL ||
           condition.GetComparisonType() == dd::ExpressionType::COMPARE_NOT_DISTINCT_FROM);
      if (!is_equality || condition.GetLHS().IsVolatile() ||
          !read.AddKey(condition.GetRHS(), hashes))
        continue;
      merge_->expressions.push_back(condition.GetLHS().Copy());
      client_.statement().merge_keys = hashes;
    }
  }

  Client& client_;
  dd::LogicalMergeInto* merge_ = nullptr;
  dd::LogicalComparisonJoin* merge_join_ = nullptr;
  std::deque<ExpressionPtr> inlined_;
};

}  // namespace

void NoteReads(Client& client, dd::LogicalOperator& plan) { ReadFinder(client).Visit(plan, {}); }

}  // namespace upwell::sql
