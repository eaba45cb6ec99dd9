// The sink of UPDATE, DELETE and MERGE: it sends each row to the first arm that takes it.

#include <deque>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>

#include "sql/scan/table_scan.h"
#include "sql/write/counting_sink.h"
#include "sql/write/row_changes.h"
#include "sql/write/sinks.h"

namespace upwell::sql {
namespace {

using Action = dd::MergeActionType;
using When = dd::MergeActionCondition;

struct InputLayout {
  dd::idx_t address = 0;           // NULL where a MERGE's source row matched nothing.
  dd::optional_idx source_marker;  // NULL where a MERGE's target row matched nothing.
  std::vector<dd::idx_t> source_keys;
};

struct ChangeState : dd::GlobalSinkState {
  ChangeState(Client& client, const RowChangePlan& plan)
      : changes(client, plan), keys(client.statement().merge_keys) {}
  int64_t Finish() { return changes.Finish(); }

  RowChanges changes;
  std::mutex keys_mutex;
  std::shared_ptr<std::set<dd::hash_t>> keys;
};

class ChangeThread : public dd::LocalSinkState {
 public:
  ChangeThread(dd::ClientContext& context, ChangeState& global, const RowChangePlan& plan,
               const InputLayout& layout)
      : global_(global), plan_(plan), layout_(layout) {
    for (const Arm& arm : plan.arms) {
      buffers_.emplace_back(context, global.changes, arm, buffers_.size());
      conditions_.emplace_back(context);
      if (arm.condition) conditions_.back().AddExpression(*arm.condition);
    }
  }

  void Add(dd::DataChunk& chunk) {
    if (plan_.operation != Operation::kMerge)
      return buffers_[0].Add(chunk, chunk.data[layout_.address]);
    if (!layout_.source_keys.empty()) RecordKeys(chunk);
    std::map<When, Indices> rows;
    auto has_target = chunk.data[layout_.address].Validity();
    const dd::Vector& marker =
        chunk.data[layout_.source_marker.IsValid() ? layout_.source_marker.GetIndex()
                                                   : layout_.address];
    auto has_source = marker.Validity();
    for (uint32_t row = 0; row < chunk.size(); ++row) {
      rows[!has_target.IsValid(row)  ? When::WHEN_NOT_MATCHED_BY_TARGET
           : has_source.IsValid(row) ? When::WHEN_MATCHED
                                     : When::WHEN_NOT_MATCHED_BY_SOURCE]
          .push_back(row);
    }
    for (size_t arm = 0; arm < buffers_.size(); ++arm)
      Offer(arm, chunk, rows[plan_.arms[arm].when]);
  }

  void Flush() {
    for (ArmBuffer& buffer : buffers_) buffer.Flush();
  }

 private:
  // Gives the arm those of `rows` that meet its condition, and leaves the others in `rows`.
  void Offer(size_t arm, dd::DataChunk& chunk, Indices& rows) {
    if (rows.empty()) return;
    Indices offered = std::exchange(rows, {});
    dd::DataChunk taken;
    taken.InitializeEmpty(chunk.GetTypes());
    taken.Slice(chunk, dd::SelectionVector(offered.data(), offered.size()), offered.size());
    if (plan_.arms[arm].condition) {
      dd::SelectionVector passed(STANDARD_VECTOR_SIZE);
      dd::idx_t count = conditions_[arm].SelectExpression(taken, passed);
      std::vector<bool> is_taken(offered.size());
      for (dd::idx_t i = 0; i < count; ++i) is_taken[passed.get_index(i)] = true;
      for (size_t i = 0; i < offered.size(); ++i) {
        if (!is_taken[i]) rows.push_back(offered[i]);
      }
      if (count == 0) return;
      taken.Slice(passed, count);
    }
    buffers_[arm].Add(taken, taken.data[layout_.address]);
  }

  void RecordKeys(dd::DataChunk& chunk) {
    dd::vector<dd::idx_t> columns(layout_.source_keys.begin(), layout_.source_keys.end());
    dd::Vector hashes(dd::LogicalType::HASH, chunk.size());
    chunk.Hash(columns, hashes);
    std::scoped_lock guard(global_.keys_mutex);
    for (dd::idx_t i = 0; i < chunk.size(); ++i) {
      global_.keys->insert(hashes.GetValue(i).GetValue<dd::hash_t>());
    }
  }

  ChangeState& global_;
  const RowChangePlan& plan_;
  const InputLayout& layout_;
  std::deque<ArmBuffer> buffers_;
  std::deque<dd::ExpressionExecutor> conditions_;
};

void CollectColumnsRead(const dd::PhysicalOperator& op, ObjectId table, std::set<FieldId>& read) {
  for (const dd::PhysicalOperator& child : op.GetChildren()) CollectColumnsRead(child, table, read);
  if (op.type != dd::PhysicalOperatorType::TABLE_SCAN) return;
  const auto& scan = op.Cast<dd::PhysicalTableScan>();
  const auto* ours = dynamic_cast<const TableScan*>(scan.bind_data.get());
  if (ours == nullptr || ours->entry.object().id != table) return;
  for (const dd::ColumnIndex& column : scan.column_ids) {
    if (!column.IsVirtualColumn()) read.insert(ours->entry.fields()[column.GetPrimaryIndex()]->id);
  }
}

class ChangeSink : public CountingSink<ChangeState, ChangeThread> {
 public:
  ChangeSink(dd::PhysicalPlan& physical_plan, dd::PhysicalOperator& rows, RowChangePlan plan,
             InputLayout layout)
      : CountingSink(physical_plan), plan_(std::move(plan)), layout_(std::move(layout)) {
    children.push_back(rows);
  }

  std::string GetName() const override { return "UPWELL_" + plan_.statement; }
  bool ParallelSink() const override { return true; }

  dd::unique_ptr<dd::GlobalSinkState> GetGlobalSinkState(
      dd::ClientContext& context) const override {
    return dd::make_uniq<ChangeState>(Client::Of(context), plan_);
  }
  dd::unique_ptr<dd::LocalSinkState> GetLocalSinkState(
      dd::ExecutionContext& context) const override {
    return dd::make_uniq<ChangeThread>(context.client, global(), plan_, layout_);
  }

  dd::InsertionOrderPreservingMap<std::string> ParamsToString() const override {
    std::set<FieldId> read;
    std::set<FieldId> written;
    std::vector<std::string> modes;
    CollectColumnsRead(*this, plan_.table->id, read);
    for (const Arm& arm : plan_.arms) {
      for (const Field* field : arm.fields) written.insert(field->id);
      if (arm.action != Action::MERGE_UPDATE) continue;
      modes.emplace_back(arm.mode == UpdateMode::kRows ? "rows" : "cells");
      for (const Field& field : plan_.schema->fields) {
        bool is_assigned = std::ranges::count(arm.fields, &field) > 0;
        // An input's old value is read to see whether it changes.
        if (is_assigned ? !plan_.schema->Dependants(field.id).empty()
                        : arm.mode == UpdateMode::kRows) {
          read.insert(field.id);
        }
        if (arm.mode == UpdateMode::kRows) written.insert(field.id);
      }
    }
    auto names = [&](const std::set<FieldId>& fields) {
      std::vector<std::string> list;
      list.reserve(fields.size());
      for (FieldId id : fields) list.push_back(plan_.schema->Get(id).name);
      return list.empty() ? "none" : Join(list);
    };
    dd::InsertionOrderPreservingMap<std::string> details;
    details["Table"] = plan_.table->name.ToString();
    if (!modes.empty()) details["Update mode"] = Join(modes);
    details["Columns read"] = names(read);
    details["Columns written"] = names(written);
    return details;
  }

 private:
  RowChangePlan plan_;
  InputLayout layout_;
};

RowChangePlan StartPlan(const dd::TableCatalogEntry& entry, const char* statement,
                        Operation operation) {
  const TableEntry::Shape& shape = AsUpwellTable(&entry)->shape();
  return {statement, operation, shape.object, shape.schema, {}};
}

Arm UpdateArm(dd::ClientContext& context, const dd::TableCatalogEntry& entry,
              const dd::vector<dd::PhysicalIndex>& columns, Expressions values) {
  const TableEntry& table = *AsUpwellTable(&entry);
  Transaction& transaction = Client::Of(context).transaction();
  Arm arm{.action = Action::MERGE_UPDATE, .values = std::move(values)};
  for (dd::PhysicalIndex column : columns) arm.fields.push_back(table.fields()[column.index]);
  std::string_view mode = OptionReader::ForTable(table.object()).Text("update_mode");
  if (mode.empty()) mode = transaction.settings().Text("write.update_mode");
  arm.mode = ChooseUpdateMode(mode, *transaction.Table(table.object().id), arm.fields);
  return arm;
}

dd::idx_t ColumnOf(const ExpressionPtr& reference) {
  return reference->Cast<dd::BoundReferenceExpression>().Index();
}

}  // namespace

dd::PhysicalOperator& PlanUpdateSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                     dd::LogicalUpdate& op, dd::PhysicalOperator& rows) {
  RowChangePlan plan = StartPlan(op.table, "UPDATE", Operation::kUpdate);
  plan.arms.push_back(UpdateArm(context, op.table, op.columns, std::move(op.expressions)));
  return planner.Make<ChangeSink>(rows, std::move(plan), InputLayout{rows.types.size() - 1});
}

dd::PhysicalOperator& PlanDeleteSink(dd::ClientContext& /*context*/,
                                     dd::PhysicalPlanGenerator& planner, dd::LogicalDelete& op,
                                     dd::PhysicalOperator& rows) {
  RowChangePlan plan = StartPlan(op.table, "DELETE", Operation::kDelete);
  plan.arms.push_back({.action = Action::MERGE_DELETE});
  return planner.Make<ChangeSink>(rows, std::move(plan), InputLayout{ColumnOf(op.expressions[0])});
}

dd::PhysicalOperator& PlanMergeSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                    dd::LogicalMergeInto& op, dd::PhysicalOperator& rows) {
  RowChangePlan plan = StartPlan(op.table, "MERGE", Operation::kMerge);
  const TableEntry& table = *AsUpwellTable(&op.table);
  for (auto& [when, actions] : op.actions) {
    for (dd::unique_ptr<dd::BoundMergeIntoAction>& action : actions) {
      Arm arm{.action = action->action_type};
      if (arm.action == Action::MERGE_UPDATE) {
        arm = UpdateArm(context, op.table, action->columns, std::move(action->expressions));
      } else if (arm.action == Action::MERGE_INSERT) {
        for (dd::idx_t column : table.PlainColumns()) {
          arm.fields.push_back(table.fields()[column]);
          arm.values.push_back(std::move(action->expressions[column]));
        }
      } else {
        arm.values = std::move(action->expressions);
      }
      arm.when = when;
      arm.condition = std::move(action->condition);
      plan.arms.push_back(std::move(arm));
    }
  }
  InputLayout layout{op.row_id_start, op.source_marker};
  for (const ExpressionPtr& key : op.expressions) layout.source_keys.push_back(ColumnOf(key));
  return planner.Make<ChangeSink>(rows, std::move(plan), std::move(layout));
}

}  // namespace upwell::sql
