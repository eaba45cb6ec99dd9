#include "derived/outputs.h"

#include <set>

#include "derived/column_refresh.h"
#include "derived/function_definition.h"
#include "derived/view_definition.h"

namespace upwell {
namespace {

void ReadOptions(const OptionReader& options, Output& output) {
  output.auto_refresh_enabled = options.Flag("auto_refresh_enabled");
  output.interval = options.Seconds("auto_refresh_interval_seconds");
}

void DescribeFunctions(Store& store, const std::vector<ObjectPtr>& used, Output& output) {
  bool has_failed = false;
  for (const ObjectPtr& object : used) {
    if (!object || object->kind != ObjectKind::kFunction) continue;
    const std::string& fingerprint = FingerprintOf(*object);
    if (!IsTrusted(store, fingerprint)) output.untrusted_function = object->name.name;
    has_failed |= store.functions().Of(fingerprint).failed_to_load;
    output.may_load_here = !has_failed;
  }
}

void DescribeColumn(const Snapshot& table, const Field& field, Output& output) {
  output.column_name = field.name;
  output.pending_rows = table.PendingCount(field.id);
  output.failed_rows = table.FailedCount(field.id);
  output.is_behind = output.pending_rows > 0;
  for (const Field* input : table.schema->Computed()) {
    if (field.Reads(input->id)) {
      output.inputs.push_back({JobKind::kColumnRefresh, table.table, input->id});
    }
  }
  output.ready_rows = output.pending_rows;
  if (!output.is_behind || output.inputs.empty()) return;
  for (const FragmentPtr& fragment : table.fragments) {
    output.ready_rows -=
        (fragment->Pending(field.id) & AwaitingInput(*fragment, *table.schema, field)).size();
  }
}

void DescribeView(Transaction& transaction, const Object& view, Output& output) {
  auto definition = ViewDefinition::Of(view);
  output.is_behind = IsBehind(transaction, view, definition);
  output.is_volatile = !definition.volatility.empty();
  std::vector<ObjectPtr> used;
  used.reserve(definition.uses.size());
  for (ObjectId id : definition.uses) used.push_back(transaction.objects().Find(id));
  DescribeFunctions(transaction.store(), used, output);
  for (const ViewSource& source : definition.sources) {
    for (const JobTarget& input :
         TargetsOf(transaction, *transaction.objects().Find(source.table))) {
      if (input.kind == JobKind::kViewRefresh || source.Reads(input.field)) {
        output.inputs.push_back(input);
      }
    }
  }
}

void Visit(Transaction& transaction, const JobTarget& target, std::set<JobTarget>& seen,
           std::vector<Output>& outputs) {
  if (!seen.insert(target).second) return;
  std::optional<Output> output = DescribeOutput(transaction, target);
  if (!output) return;
  for (const JobTarget& input : output->inputs) Visit(transaction, input, seen, outputs);
  outputs.push_back(std::move(*output));
}

}  // namespace

std::optional<Output> DescribeOutput(Transaction& transaction, const JobTarget& target) {
  ObjectPtr object = transaction.objects().Find(target.table);
  if (!object) return std::nullopt;
  Output output{.target = target, .table_name = object->name.ToString()};
  if (target.kind == JobKind::kViewRefresh) {
    ReadOptions(OptionReader::ForView(*object), output);
    DescribeView(transaction, *object, output);
    return output;
  }
  SnapshotPtr table = transaction.Table(target.table);
  const Field* field = table->schema->Find(target.field);
  if (field == nullptr || !field->computation) return std::nullopt;
  ReadOptions(OptionReader::ForColumn(*object, field->id), output);
  DescribeColumn(*table, *field, output);
  DescribeFunctions(transaction.store(), field->Recipe().pinned, output);
  return output;
}

std::vector<JobTarget> TargetsOf(Transaction& transaction, const Object& table) {
  if (table.kind == ObjectKind::kMaterializedView) return {{JobKind::kViewRefresh, table.id}};
  std::vector<JobTarget> targets;
  // Declaring a column gives it an entry here, which spares loading the tables that have none.
  if (table.column_options.empty()) return targets;
  SnapshotPtr snapshot = transaction.Table(table.id);
  for (const Field* field : snapshot->schema->Computed()) {
    targets.push_back({JobKind::kColumnRefresh, table.id, field->id});
  }
  return targets;
}

std::vector<Output> WithInputs(Transaction& transaction, const std::vector<JobTarget>& targets) {
  std::set<JobTarget> seen;
  std::vector<Output> outputs;
  for (const JobTarget& target : targets) Visit(transaction, target, seen, outputs);
  return outputs;
}

std::vector<Output> AllOutputs(Transaction& transaction) {
  std::vector<JobTarget> targets;
  for (const ObjectPtr& table : transaction.objects().WithRows()) {
    std::ranges::copy(TargetsOf(transaction, *table), std::back_inserter(targets));
  }
  return WithInputs(transaction, targets);
}

}  // namespace upwell
