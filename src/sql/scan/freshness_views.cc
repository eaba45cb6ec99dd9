#include "jobs/lag.h"
#include "sql/scan/system_views.h"

namespace upwell::sql {
namespace {

// For a view: the source rows that have changed since its last refresh, if that is still known.
std::optional<uint64_t> CountPendingRows(Transaction& transaction, const Output& output) {
  if (output.column_name || !output.is_behind) return output.pending_rows;
  Store& store = transaction.store();
  SnapshotPtr view = transaction.Table(output.target.table);
  uint64_t rows = 0;
  for (const auto& [source, version] : view->sources.versions) {
    auto commit = store.catalog().Use(
        [&, id = source, wanted = version](auto& sql) { return FindVersion(sql, id, wanted); });
    if (!commit || !transaction.state().objects->Find(source)) return std::nullopt;
    SnapshotPtr now = store.Load(source, transaction.sequence());
    std::optional<Change> change =
        store.ChangeBetween(source, {version, commit->sequence}, now->sequence);
    if (!change) return std::nullopt;
    RowIdSet changed = change->inserted | change->deleted;
    for (const auto& [field, updated] : change->updated) changed |= updated;
    rows += change->replaced ? now->RowCount() : changed.size();
  }
  return rows;
}

bool CanSee(Transaction& transaction, const Access& access, const JobTarget& target) {
  return access.CanSee(*transaction.objects().Find(target.table));
}

bool NamesHiddenOutput(Transaction& transaction, const Access& access, const Agenda& agenda,
                       const std::string& text) {
  return !access.is_admin() && std::ranges::any_of(agenda.items(), [&](const AgendaItem& item) {
    return text.find(item.output.Name() + " (") != std::string::npos &&
           !CanSee(transaction, access, item.output.target);
  });
}

// A table or view, or one of a table's computed columns.
struct Node {
  const Object& relation;
  const Field* column = nullptr;
};

void AddEdge(Listing& out, const Node& output, const Node& source) {
  auto column_of = [](const Node& node) { return node.column != nullptr ? node.column->name : ""; };
  auto kind_of = [](const Node& node) -> std::string {
    return node.column != nullptr ? "column" : KindName(node.relation.kind);
  };
  out.Add(output.relation.name.ToString(), column_of(output), kind_of(output),
          source.relation.name.ToString(), column_of(source), kind_of(source));
}

void AddColumnEdges(Listing& out, const Object& table, const Schema& schema) {
  for (const Field* column : schema.Computed()) {
    size_t computed_inputs = 0;
    for (const Field* input : schema.Computed()) {
      if (!column->Reads(input->id)) continue;
      AddEdge(out, {table, column}, {table, input});
      ++computed_inputs;
    }
    if (computed_inputs == 0 || computed_inputs < column->Recipe().inputs.size())
      AddEdge(out, {table, column}, {table});
  }
}

}  // namespace

Listing ListFreshness(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText},
               {"column_name", kText},
               {"auto_refresh_enabled", kFlag},
               {"auto_refresh_interval_seconds", kNumber},
               {"is_fresh", kFlag},
               {"pending_rows", kCount},
               {"failed_rows", kCount},
               {"last_success_at", kTime},
               {"last_checked_at", kTime},
               {"next_eligible_at", kTime},
               {"waiting_for", kText},
               {"lag_seconds", kNumber}}};
  Agenda agenda(transaction, AllOutputs(transaction));
  bool has_scheduler = transaction.store().presence().HasScheduler();
  std::map<JobTarget, Duration> lags = MeasureLag(transaction, agenda);
  for (const AgendaItem& item : agenda.items()) {
    const Output& output = item.output;
    if (!CanSee(transaction, access, output.target)) continue;
    std::string waiting_for = agenda.WaitingFor(item, has_scheduler);
    if (NamesHiddenOutput(transaction, access, agenda, waiting_for)) waiting_for = "its inputs";
    out.Add(output.table_name, output.column_name, output.auto_refresh_enabled, output.interval,
            item.is_fresh, CountPendingRows(transaction, output), output.failed_rows,
            item.history.last_success_at, item.history.last_checked_at,
            item.pacing.next_eligible_at, waiting_for, lags[output.target]);
  }
  return out;
}

Listing ListDependencies(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText},
               {"column_name", kText},
               {"kind", kText},
               {"source_table_name", kText},
               {"source_column_name", kText},
               {"source_kind", kText}}};
  for (const ObjectPtr& relation : access.Visible(transaction.objects().WithRows())) {
    if (!relation->column_options.empty())
      AddColumnEdges(out, *relation, *transaction.Table(relation->id)->schema);
    if (relation->kind != ObjectKind::kMaterializedView) continue;
    for (const ViewSource& read : ViewDefinition::Of(*relation).sources) {
      ObjectPtr source = transaction.objects().Find(read.table);
      if (!source || !access.CanSee(*source)) continue;
      AddEdge(out, {*relation}, {*source});
      SchemaPtr schema = transaction.Table(source->id)->schema;
      for (const Field* column : schema->Computed()) {
        if (read.Reads(column->id)) AddEdge(out, {*relation}, {*source, column});
      }
    }
  }
  return out;
}

}  // namespace upwell::sql
