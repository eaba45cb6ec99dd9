#include "sql/scan/table_scan.h"

#include <atomic>

#include "sql/errors.h"
#include "sql/scan/morsels.h"
#include "sql/scan/prefetcher.h"
#include "sql/scan/statistics.h"

namespace upwell::sql {
namespace {

struct GlobalState : dd::GlobalTableFunctionState {
  explicit GlobalState(ScanPlan scan_plan) : plan(std::move(scan_plan)) {}
  dd::idx_t MaxThreads() const override { return work.threads; }

  ScanPlan plan;
  ScanWork work;
  Prefetcher prefetcher;
  std::atomic<size_t> next = 0;
};

struct LocalState : dd::LocalTableFunctionState {
  LocalState(dd::ClientContext& context, const ScanPlan& plan) : reader(context, plan) {}
  SpanReader reader;
  size_t morsel = 0;
};

const TableScan& ScanOf(const dd::FunctionData* data) { return data->Cast<TableScan>(); }

// A filter hides the missing cells of its column, which never reach the reader's own check.
void GiveNoticeOfFilteredCells(dd::ClientContext& context, const ScanPlan& plan,
                               const Field& field) {
  const TableScan& table = plan.table;
  ScanPlan others = plan;
  std::erase_if(others.filters, [&](const ScanPlan::Filter& filter) {
    return !dd::IsVirtualColumn(filter.column) && table.entry.fields()[filter.column]->computation;
  });
  for (const FragmentPtr& fragment : table.snapshot->fragments) {
    if (!HasMissingCells(*fragment, field, {0, fragment->rows()})) continue;
    for (Span span : fragment->Spans({})) {
      if (!HasMissingCells(*fragment, field, span) || others.CanSkip(context, *fragment, span))
        continue;
      return table.GiveNotice(field);
    }
  }
}

ScanPlan MakePlan(const dd::TableFunctionInitInput& input) {
  ScanPlan plan{ScanOf(input.bind_data.get())};
  if (input.projection_ids.empty()) plan.outputs = input.column_ids;
  for (dd::idx_t index : input.projection_ids) plan.outputs.push_back(input.column_ids[index]);
  if (!input.filters) return plan;
  const TableEntry& entry = plan.table.entry;
  for (const auto& filter : *input.filters) {
    dd::column_t column = input.column_ids[filter.GetIndex()];
    plan.filters.push_back({column,
                            dd::IsVirtualColumn(column)
                                ? entry.GetVirtualColumns().at(column).type
                                : entry.GetColumn(dd::LogicalIndex(column)).Type(),
                            &dd::ExpressionFilter::GetExpressionFilter(filter.Filter(), "upwell")});
  }
  return plan;
}

dd::unique_ptr<dd::GlobalTableFunctionState> InitGlobal(dd::ClientContext& context,
                                                        dd::TableFunctionInitInput& input) {
  auto state = dd::make_uniq<GlobalState>(MakePlan(input));
  const ScanPlan& plan = state->plan;
  state->work = ForDuckDb([&] { return PlanMorsels(context, plan, input.column_ids); });
  for (const ScanPlan::Filter& filter : plan.filters) {
    const Field* field = plan.table.UnhandledComputed(filter.column);
    if (field != nullptr) GiveNoticeOfFilteredCells(context, plan, *field);
  }
  return state;
}

dd::unique_ptr<dd::LocalTableFunctionState> InitLocal(dd::ExecutionContext& context,
                                                      dd::TableFunctionInitInput& /*input*/,
                                                      dd::GlobalTableFunctionState* global) {
  return dd::make_uniq<LocalState>(context.client, global->Cast<GlobalState>().plan);
}

void Scan(dd::ClientContext& context, dd::TableFunctionInput& input, dd::DataChunk& output) {
  auto& global = input.global_state->Cast<GlobalState>();
  auto& local = input.local_state->Cast<LocalState>();
  ForDuckDb([&] {
    while (!local.reader.Next(output)) {
      size_t next = global.next++;
      if (next >= global.work.morsels.size()) return;
      context.InterruptCheck();
      local.morsel = next;
      global.prefetcher.Advance(global.plan, global.work.morsels, next, local.reader.has_rows());
      local.reader.Open(global.work.morsels[next]);
    }
  });
}

dd::unique_ptr<dd::BaseStatistics> Statistics(dd::ClientContext& /*context*/,
                                              const dd::FunctionData* data, dd::column_t column) {
  const TableScan& table = ScanOf(data);
  if (dd::IsVirtualColumn(column) || table.snapshot->fragments.empty()) return nullptr;
  const Field& field = *table.entry.fields()[column];
  Bounds bounds;
  for (const FragmentPtr& fragment : table.snapshot->fragments) {
    // With no figures the optimizer cannot do away with the scan, which has a notice to give.
    if (HasMissingCells(*fragment, field, {0, fragment->rows()})) return nullptr;
    bounds.Widen(fragment->BoundsOf(field));
  }
  dd::BaseStatistics statistics =
      ToStatistics(bounds, table.entry.GetColumn(dd::LogicalIndex(column)).Type());
  // For ordering joins: a range of integers holds no more values than it is wide.
  if (const auto* min = std::get_if<int64_t>(&bounds.min)) {
    uint64_t width = static_cast<uint64_t>(std::get<int64_t>(bounds.max)) - *min;
    statistics.SetDistinctCount(std::min(width, table.RowCount() - 1) + 1);
  }
  return statistics.ToUnique();
}

}  // namespace

const Field* TableScan::UnhandledComputed(dd::column_t column) const {
  const Field* field = dd::IsVirtualColumn(column) ? nullptr : entry.fields()[column];
  return field != nullptr && field->computation && !handled.contains(field->id) ? field : nullptr;
}

void TableScan::GiveNotice(const Field& field) const {
  notices->Add(MissingCellsNotice(entry.object(), field));
}

uint64_t TableScan::RowCount() const {
  if (!only) return snapshot->RowCount();
  uint64_t count = 0;
  for (const Bitmap& positions : *only) count += positions.size();
  return count;
}

bool HasMissingCells(const Fragment& fragment, const Field& field, Span span) {
  Bitmap fresh = fragment.States(field.id).fresh;
  return field.computation && fresh.CountIn(span.begin, span.end) < span.size() &&
         ((fresh & Bitmap::Range(span.begin, span.end)) |
          (fragment.deleted & Bitmap::Range(span.begin, span.end)))
                 .size() < span.size();
}

std::string MissingCellsNotice(const Object& table, const Field& field) {
  return Concat("Column \"", field.name, "\" of ", table.name.ToString(),
                " has pending or failed cells, which read as NULL. REFRESH COLUMN computes the "
                "pending ones.");
}

dd::TableFunction TableScanFunction() {
  dd::TableFunction function("upwell_scan", {}, Scan, nullptr, InitGlobal, InitLocal);
  function.projection_pushdown = function.filter_pushdown = function.filter_prune = true;
  // The optimizer copies a plan by serializing it, and does without if told that it cannot.
  function.verify_serialization = false;
  function.serialize = [](auto& /*out*/, auto /*data*/, auto& /*function*/) {
    throw dd::NotImplementedException("Copying a scan");
  };
  function.deserialize = [](auto& /*in*/, auto& /*function*/) -> dd::unique_ptr<dd::FunctionData> {
    return nullptr;
  };
  function.statistics = Statistics;
  function.pushdown_expression = [](dd::ClientContext&, const dd::LogicalGet&, dd::Expression&) {
    return true;
  };
  function.cardinality = [](dd::ClientContext&, const dd::FunctionData* data) {
    uint64_t rows = ScanOf(data).RowCount();
    return dd::make_uniq<dd::NodeStatistics>(rows, rows);
  };
  function.get_table_entry = [](dd::optional_ptr<const dd::FunctionData> data) {
    return dd::optional_ptr<dd::TableCatalogEntry>(ScanOf(data.get()).entry);
  };
  function.get_virtual_columns = [](dd::ClientContext&, dd::optional_ptr<dd::FunctionData> data) {
    return ScanOf(data.get()).entry.GetVirtualColumns();
  };
  function.get_partition_data = [](dd::ClientContext&, dd::TableFunctionGetPartitionInput& input) {
    return dd::OperatorPartitionData(input.local_state->Cast<LocalState>().morsel);
  };
  function.table_scan_progress = [](dd::ClientContext&, const dd::FunctionData*,
                                    const dd::GlobalTableFunctionState* global) {
    const auto& state = global->Cast<GlobalState>();
    auto total = static_cast<double>(state.work.morsels.size() + 1);
    return std::min(100.0, 100.0 * static_cast<double>(state.next) / total);
  };
  function.to_string = [](dd::TableFunctionToStringInput& input) {
    dd::InsertionOrderPreservingMap<std::string> details;
    details["Table"] = ScanOf(input.bind_data.get()).entry.object().name.ToString();
    return details;
  };
  return function;
}

}  // namespace upwell::sql
