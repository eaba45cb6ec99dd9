#include "sql/write/row_changes.h"

#include <arrow/array.h>

#include "sql/convert/column_view.h"
#include "sql/engine.h"
#include "sql/errors.h"

namespace upwell::sql {
namespace {

using Action = dd::MergeActionType;

constexpr size_t kColumnsShown = 8;
constexpr size_t kCharactersShown = 60;

Types TypesOf(const Expressions& expressions) {
  Types types;
  for (const ExpressionPtr& expression : expressions) types.push_back(expression->GetReturnType());
  return types;
}

AddressSet MakeAddressSet(Client& client, const RowChangePlan& plan) {
  double budget = client.transaction().settings().Number("write.address_budget_bytes");
  return {static_cast<uint64_t>(budget), plan.statement, plan.table->name.ToString()};
}

}  // namespace

RowChanges::RowChanges(Client& client, const RowChangePlan& plan)
    : client_(client),
      plan_(plan),
      snapshot_(client.transaction().Table(plan.table->id)),
      acted_on_(MakeAddressSet(client, plan)),
      deleted_(MakeAddressSet(client, plan)),
      inserted_(client.transaction().Files(plan.table->id), plan.schema->Plain()) {
  for (const Arm& arm : plan.arms) {
    updaters_.emplace_back();
    if (arm.action != Action::MERGE_UPDATE) continue;
    updaters_.back() = std::make_unique<Updater>(client.transaction().Files(plan.table->id),
                                                 snapshot_, arm.fields, arm.mode);
  }
}

void RowChanges::Add(size_t arm, std::span<const Address> addresses, Batch values) {
  Action action = plan_.arms[arm].action;
  if (action == Action::MERGE_INSERT) {
    std::scoped_lock lock(inserted_mutex_);
    inserted_count_ += values.front()->length();
    return inserted_.Add({std::move(values)});
  }
  // DELETE ... USING may well find a row twice.
  bool is_delete = plan_.operation == Operation::kDelete;
  if (auto repeated = is_delete ? std::nullopt : acted_on_.Add(addresses)) RefuseRepeat(*repeated);
  if (action == Action::MERGE_DELETE) {
    deleted_.Add(addresses);
  } else {
    updaters_[arm]->Add(addresses, values);
  }
}

void RowChanges::RefuseRepeat(Address address) const {
  const Fragment& fragment = *snapshot_->fragments[FragmentOf(address)];
  Bitmap row = Bitmap::Range(PositionOf(address), PositionOf(address) + 1);
  std::vector<std::string> cells;
  for (const Field* field : plan_.schema->Plain()) {
    if (cells.size() == kColumnsShown) break;
    dd::Vector value(client_.engine().TypeOf(client_.context(), field->sql_type), 1);
    ColumnView(client_.transaction().store().reader().Read(fragment, *field, row))
        .Show(0, 1, value);
    std::string text = value.GetValue(0).ToString();
    if (text.size() <= kCharactersShown) cells.push_back(Concat(field->name, " = ", text));
  }
  throw DataError(Concat(plan_.statement, " would act more than once on the row (", Join(cells),
                         ") of ", plan_.table->name.ToString(),
                         ", because several source rows match it. Nothing was written. Remove the "
                         "duplicates from the source."));
}

int64_t RowChanges::Finish() {
  Draft& draft = client_.transaction().Edit(plan_.table->id, plan_.operation);
  for (const std::unique_ptr<Updater>& updater : updaters_) {
    if (updater) updater->Finish(draft);
  }
  for (const auto& [fragment, positions] : deleted_.ByFragment()) {
    draft.Delete(snapshot_->fragments[fragment]->id(), positions);
  }
  draft.Insert(inserted_.Finish());
  return static_cast<int64_t>(std::max(acted_on_.size(), deleted_.size())) + inserted_count_;
}

ArmBuffer::ArmBuffer(dd::ClientContext& context, RowChanges& changes, const Arm& arm, size_t index)
    : changes_(changes), arm_(arm), index_(index), executor_(context), batch_(TypesOf(arm.values)) {
  for (const ExpressionPtr& value : arm.values) executor_.AddExpression(*value);
  if (!arm.values.empty()) values_.Initialize(context, TypesOf(arm.values));
}

void ArmBuffer::Add(dd::DataChunk& rows, const dd::Vector& addresses) {
  if (arm_.action == Action::MERGE_DO_NOTHING) return;
  if (!arm_.values.empty()) {
    values_.Reset();
    executor_.Execute(rows, values_);
  }
  if (arm_.action == Action::MERGE_ERROR) {
    throw DataError(Concat("MERGE reached its ERROR arm",
                           arm_.values.empty() ? "." : ": " + values_.GetValue(0, 0).ToString()));
  }
  if (arm_.action != Action::MERGE_INSERT) {
    addresses.Flatten();
    const auto* first = reinterpret_cast<const Address*>(dd::FlatVector::GetData(addresses));
    // A scan's rows come in runs, and a batch that is one run needs no sorting later.
    bool is_in_order = !addresses_.empty() && addresses_.front() >> 16U == addresses_.back() >> 16U;
    if (is_in_order && *first >> 16U != addresses_.back() >> 16U) Flush();
    addresses_.insert(addresses_.end(), first, first + rows.size());
  }
  values_.SetCardinalityUnsafe(rows.size());
  batch_.Append(values_);
  if (batch_.IsFull()) Flush();
}

void ArmBuffer::Flush() {
  if (batch_.rows() > 0) changes_.Add(index_, addresses_, batch_.Finish());
  addresses_.clear();
}

}  // namespace upwell::sql
