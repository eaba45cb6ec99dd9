#include "sql/incremental/view_refresh.h"

#include <algorithm>
#include <utility>

#include "sql/convert/column_builder.h"
#include "sql/derive/view_binding.h"
#include "sql/errors.h"
#include "sql/incremental/view_plan.h"
#include "table/rewriter.h"
#include "table/row_diff.h"

namespace upwell::sql {
namespace {

using incremental::Delta;
using incremental::Estimate;
using incremental::Source;
using incremental::ViewPlan;
using Step = ViewPlan::Step;

// Up to this size, comparing all the old rows with the new costs next to nothing.
constexpr uint64_t kRowsWorthComparing = 50'000;

constexpr const char* kTooLarge = "the change is so large that this is cheaper";

bool IsCheaperAfresh(const Step& step, uint64_t stored_rows) {
  // Costs are in rows scanned by the whole query.
  constexpr double kTouchedRow = 24;
  constexpr double kReplacedRow = 60;
  constexpr double kWrittenCell = 1;
  constexpr double kRowsOfSmallInput = 100'000;
  Estimate input = Estimate::Of(*step.stage->input());
  if (step.stage->IsPrecious()) return false;
  if (input.scanned < kRowsOfSmallInput)
    return input.touched >= 100 && input.touched_share() >= 0.5;
  auto stored = static_cast<double>(stored_rows);
  double replaced =
      std::min(stored, input.touched * step.stage->RowsPerInputRow(stored / input.rows));
  return input.touched_share() * input.scanned * kTouchedRow + replaced * kReplacedRow >
         input.scanned + stored * kWrittenCell * static_cast<double>(step.stage->columns().size());
}

std::string_view ModeOf(const Object& view) {
  return OptionReader::ForView(view).Text("refresh_mode");
}

class Refresh {
 public:
  Refresh(Engine& engine, Transaction& transaction, const Object& view, Monitor& monitor)
      : engine_(engine),
        transaction_(transaction),
        view_(view),
        monitor_(monitor),
        definition_(ViewDefinition::Of(view)),
        recorded_(transaction.Table(view.id)->sources),
        plan_(engine, transaction, view, monitor) {}

  // Empty if the stages can be brought up to date from the change, which it then finds.
  std::string WhyFull() {
    if (ModeOf(view_) == "full") return "refresh_mode is 'full'";
    if (!plan_.obstacle().empty()) return "the query has " + plan_.obstacle();
    if (recorded_.definition_id != definition_.id) return "its query or a source was redefined";
    if (recorded_.layout != plan_.layout())
      return "it has yet to store the bookkeeping for its query";
    for (const ViewSource& source : definition_.sources) {
      if (std::string reason = FindChange(source); !reason.empty()) return reason;
    }
    return "";
  }

  ViewOutcome Run(Operation operation, std::string why_full) {
    operation_ = operation;
    if (why_full.empty()) why_full = WhyFull();
    ViewSources sources = CurrentSources(transaction_, definition_);
    ViewOutcome outcome{"full", why_full};
    if (ModeOf(view_) != "full" && plan_.obstacle().empty()) {
      Transaction::Work savepoint = transaction_.Savepoint();
      try {
        outcome = RunSteps(why_full);
        sources.layout = plan_.layout();
      } catch (const DataError& error) {
        // A step may meet rows that the query as a whole never does. Python must not run twice.
        if (std::ranges::any_of(plan_.steps(), [](auto& s) { return s.stage->IsPrecious(); }))
          throw;
        transaction_.RollBackTo(std::move(savepoint));
        outcome.reason = Concat("a step of it failed on its own: ", error.what());
      }
    }
    if (sources.layout == 0) RunWholeQuery();
    ClearStates(sources.layout == 0 ? 0 : plan_.steps().size() - 1);
    Draft& draft = transaction_.Edit(view_.id, operation_);
    draft.SetSources(sources);
    const Change& change = draft.change();
    outcome.rows = static_cast<int64_t>(
        outcome.mode == "full" ? draft.current()->RowCount()
                               : (change.inserted | change.deleted | change.assigned).size());
    return outcome;
  }

  std::vector<std::pair<std::string, std::string>> Explain(std::string why_full) {
    bool is_due = !why_full.empty() || !definition_.volatility.empty() ||
                  IsBehind(transaction_, view_, definition_);
    if (why_full.empty()) why_full = WhyFull();
    std::vector<std::pair<std::string, std::string>> steps;
    for (const Step& step : plan_.steps()) {
      if (ModeOf(view_) == "full") break;
      steps.emplace_back(Concat("step ", steps.size() + 1), step.stage->Describe());
      step.stage->source()->after = transaction_.Table(step.table);
      if (why_full.empty() && IsRebuiltForCost(step)) why_full = kTooLarge;
    }
    std::vector<std::pair<std::string, std::string>> lines = {
        {"mode", why_full.empty() ? "incremental" : "full"}};
    if (!why_full.empty()) lines.emplace_back("reason", why_full);
    if (!is_due) lines.emplace_back("now", "no_op, since nothing that it reads has changed");
    for (const auto& [table, rows] : touched_) {
      lines.emplace_back("source", Concat(transaction_.objects().Find(table)->name.ToString(), ": ",
                                          rows.size(), " changed rows"));
    }
    lines.insert(lines.end(), steps.begin(), steps.end());
    return lines;
  }

 private:
  SnapshotPtr FindBefore(const ViewSource& source, TableVersion version) {
    if (SnapshotPtr before = transaction_.FindTableAt(source.table, version)) return before;
    // VACUUM does not keep a version for a view to which the later ones are all the same.
    TableVersion oldest = transaction_.store().catalog().Use(
        [&](SqlConnection& sql) { return ReadLastExpiry(sql, source.table).version; });
    SnapshotPtr later = transaction_.FindTableAt(source.table, oldest);
    return later && !later->HasChangedSince(version, source.read) ? later : nullptr;
  }

  std::string FindChange(const ViewSource& table) {
    TableVersion version = recorded_.versions.at(table.table);
    SnapshotPtr after = transaction_.Table(table.table);
    if (!after->HasChangedSince(version, table.read)) return "";
    std::string name = transaction_.objects().Find(table.table)->name.ToString();
    if (version == TableVersion{})
      return Concat("it was created in a transaction that wrote ", name);
    SnapshotPtr before = FindBefore(table, version);
    if (!before)
      return Concat("the history of ", name, " is gone: VACUUM expired version ", Number(version));
    for (const std::shared_ptr<Source>& source : plan_.sources()) {
      if (source->after->table != table.table) continue;
      Fields fields = FieldsRead(*source);
      if (std::ranges::any_of(fields, [&](const Field* field) {
            const Field* old = before->schema->Find(field->id);
            return old == nullptr || old->sql_type != field->sql_type;
          })) {
        return Concat("the columns of ", name, " have changed");
      }
      RowDiff diff = DiffRows(transaction_.store(), *before, *after, fields);
      source->before = before;
      touched_[table.table] |= source->touched = diff.inserted | diff.deleted | diff.maybe_updated;
    }
    return "";
  }

  static Fields FieldsRead(const Source& source) {
    Fields fields;
    for (const incremental::Column& column : source.read) {
      dd::column_t position = source.positions.at(column);
      if (position >= kFirstStateColumn) position -= kFirstStateColumn;
      if (position < source.entry->fields().size())
        fields.push_back(source.entry->fields()[position]);
    }
    return fields;
  }

  bool IsRebuiltForCost(const Step& step) const {
    return ModeOf(view_) == "auto" &&
           IsCheaperAfresh(step, transaction_.Table(step.table)->RowCount());
  }

  ViewOutcome RunSteps(const std::string& why_full) {
    Delta delta(plan_.queries());
    double rows_scanned = 0;
    double rows_rescanned = 0;
    for (const Step& step : plan_.steps()) {
      if (!transaction_.objects().Find(step.table)) {
        transaction_.Put(ViewState(view_, &step - plan_.steps().data()));
      }
      Source& result = *step.stage->source();
      result.before = transaction_.Table(step.table);
      double scanned = Estimate::Of(*step.stage->input()).scanned;
      rows_scanned += scanned;
      if (!why_full.empty()) {
        Rebuild(step, IsWorthComparing(step.table, *step.schema));
      } else if (Delta::HasChanged(*step.stage->input()) && !Update(step, delta)) {
        rows_rescanned += scanned;
      }
      if (step.table == view_.id) break;
      plan_.Expose(step);
      if (why_full.empty()) result.touched = TouchedRows(step.table, result);
    }
    if (!why_full.empty()) return {"full", why_full};
    // The commits were to columns that the query names, as by `*`, and has no use for.
    if (std::ranges::all_of(touched_, [](const auto& rows) { return rows.second.empty(); }))
      return {"no_op"};
    return rows_rescanned > 0 && rows_rescanned * 2 >= rows_scanned ? ViewOutcome{"full", kTooLarge}
                                                                    : ViewOutcome{"incremental"};
  }

  // Returns false if the stage was computed afresh because that is cheaper.
  bool Update(const Step& step, Delta& delta) {
    bool weighs_cost = ModeOf(view_) == "auto";
    SnapshotPtr stored = transaction_.Table(step.table);
    bool is_small = stored->RowCount() <= kRowsWorthComparing;
    bool compares = is_small || IsWorthComparing(step.table, *step.schema);
    if (IsRebuiltForCost(step)) {
      Rebuild(step, compares);
      return false;
    }
    plan_.Expose(step);
    Transaction::Work savepoint = transaction_.Savepoint();
    if (step.stage->Apply(
            {plan_.queries(), delta, transaction_, step.table, stored, weighs_cost})) {
      return true;
    }
    transaction_.RollBackTo(std::move(savepoint));
    Rebuild(step, compares || !weighs_cost);
    return is_small || !weighs_cost;
  }

  RowIdSet TouchedRows(ObjectId table, const Source& result) const {
    if (!transaction_.HasChanged(table)) return {};
    const Change& change = transaction_.Edit(table, operation_).change();
    const CellReader& reader = transaction_.store().reader();
    return change.replaced ? LiveRows(reader, *result.before) | LiveRows(reader, *result.after)
                           : change.inserted | change.deleted | change.assigned;
  }

  // Whether to find the rows that stay, which keeps the views above this one incremental.
  bool IsWorthComparing(ObjectId table, const Schema& schema) const {
    SnapshotPtr stored = transaction_.Table(table);
    auto same = [](const Field* a, const Field* b) { return a->sql_type == b->sql_type; };
    return table == view_.id && operation_ == Operation::kRefresh &&
           std::ranges::equal(schema.All(), stored->schema->All(), same) &&
           (stored->RowCount() <= kRowsWorthComparing ||
            !ViewsUsing(transaction_.objects(), table).empty());
  }

  void Rebuild(const Step& step, bool compares) {
    Rewriter table(transaction_, step.table, operation_, step.schema, compares);
    const incremental::Stage& stage = *step.stage;
    plan_.queries().ForEachBatch(stage.Over(Delta::At(stage.input(), incremental::Version::kAfter)),
                                 stage.columns(), [&](Batch rows) { table.Add(std::move(rows)); });
    table.Finish();
  }

  void RunWholeQuery() {
    std::shared_ptr<Client> client = BorrowForView(engine_, transaction_, monitor_, view_);
    dd::unique_ptr<dd::QueryResult> query = client->Submit(client->Parse(definition_));
    BatchBuilder rows(query->GetTypes(), plan_.positions());
    Rewriter table(transaction_, view_.id, operation_,
                   std::make_shared<const Schema>(plan_.visible()),
                   IsWorthComparing(view_.id, plan_.visible()));
    client->ForEachChunk(std::move(query), [&](dd::DataChunk& chunk) {
      rows.Append(chunk);
      if (rows.IsFull()) table.Add(rows.Finish());
    });
    table.Add(rows.Finish());
    table.Finish();
  }

  // Empties the state tables that the query has no use for.
  void ClearStates(size_t used) {
    std::vector<ObjectId> parts = transaction_.objects().PartsOf(view_.id);
    for (size_t i = used + 1; i < parts.size(); ++i) {
      SnapshotPtr state = transaction_.Table(parts[i]);
      if (!state->fragments.empty())
        transaction_.Edit(parts[i], operation_).Replace(state->schema, {});
    }
  }

  Engine& engine_;
  Transaction& transaction_;
  const Object& view_;
  Monitor& monitor_;
  ViewDefinition definition_;
  ViewSources recorded_;
  ViewPlan plan_;
  Operation operation_ = Operation::kRefresh;
  std::map<ObjectId, RowIdSet> touched_;
};

}  // namespace

ViewOutcome RefreshView(Engine& engine, Transaction& transaction, const Object& view,
                        Operation operation, const std::string& why_full, Monitor& monitor) {
  return Refresh(engine, transaction, view, monitor).Run(operation, why_full);
}

std::vector<std::pair<std::string, std::string>> ExplainRefresh(Client& client, const Object& view,
                                                                const std::string& why_full) {
  return Refresh(client.engine(), client.transaction(), view, client.monitor()).Explain(why_full);
}

void RequireMaintainable(Client& client, const Object& view) {
  if (ModeOf(view) != "incremental") return;
  ViewPlan plan(client.engine(), client.transaction(), view, client.monitor());
  if (plan.obstacle().empty()) return;
  Refuse(view.name.ToString(), " cannot have refresh_mode = 'incremental', since its query has ",
         plan.obstacle(), ". With 'auto' it refreshes in full.");
}

}  // namespace upwell::sql
