#include "sql/scan/system_views.h"

#include "catalog/job_records.h"
#include "catalog/row_errors.h"
#include "derived/function_definition.h"
#include "derived/view_rights.h"
#include "sql/authority/jobs.h"
#include "sql/errors.h"
#include "sql/scan/functions.h"

namespace upwell::sql {
namespace {

std::string RoleOn(const Access& access, const Object& object) {
  return RoleName(access.RoleOn(object).value_or(Role::kReader));
}

Listing NoJobs() {
  return {{{"job_id", kCount},
           {"kind", kText},
           {"table_name", kText},
           {"column_name", kText},
           {"started_by", kText},
           {"state", kText},
           {"mode", kText},
           {"reason", kText},
           {"rows_done", kCount},
           {"rows_failed", kCount},
           {"rows_total", kCount},
           {"version", kCount},
           {"error", kText},
           {"created_at", kTime},
           {"started_at", kTime},
           {"finished_at", kTime},
           {"rows_per_second", kNumber},
           {"seconds_left", kNumber}}};
}

Listing Jobs(Transaction& transaction, const Access& access, bool archived,
             std::optional<JobId> only) {
  Listing out = NoJobs();
  Instant now = transaction.store().Now();
  Catalog& catalog = transaction.store().catalog();
  for (JobRecord& job : catalog.Use([&](auto& sql) { return ReadJobs(sql, archived, only); })) {
    ObjectPtr table = transaction.objects().Find(job.target.table);
    if (table ? !access.CanSee(*table) : !access.is_admin()) continue;
    job = WithoutHiddenText(transaction, access, std::move(job));
    out.Add(job.id, job.kind, table ? table->name.ToString() : job.table_name, job.column_name,
            job.started_by, job.state, job.mode, job.reason, job.rows_done, job.rows_failed,
            job.rows_total, job.version, job.error, job.created_at, job.started_at, job.finished_at,
            job.RowsPerSecond(now), job.SecondsLeft(now));
  }
  return out;
}

Listing Versions(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText},
               {"version", kCount},
               {"committed_at", kTime},
               {"operation", kText},
               {"author", kText},
               {"rows_inserted", kCount},
               {"rows_updated", kCount},
               {"rows_deleted", kCount},
               {"bytes_written", kCount}}};
  transaction.store().catalog().Read([&](SqlConnection& sql) {
    for (const ObjectPtr& table : access.Visible(transaction.objects().WithRows())) {
      std::string name = table->name.ToString();
      for (const CommitRecord& c : ReadVersions(sql, table->id, transaction.sequence())) {
        out.Add(name, Number(c.version), c.committed_at, c.operation, c.author, c.rows_inserted,
                c.rows_updated, c.rows_deleted, c.bytes_written);
      }
    }
  });
  return out;
}

Listing Files(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText},
               {"path", kText},
               {"kind", kText},
               {"row_count", kCount},
               {"deleted_rows", kCount},
               {"bytes", kCount}}};
  std::string data = transaction.store().storage().Name() + "/";
  for (const ObjectPtr& table : access.Visible(transaction.objects().WithRows())) {
    auto add = [&](const DataFile& file, const std::string& kind, uint64_t deleted) {
      out.Add(table->name.ToString(), file.path.empty() ? "" : data + file.path, kind,
              uint64_t{file.rows}, deleted, file.stored_bytes);
    };
    SnapshotPtr snapshot = transaction.Table(table->id);
    for (const FragmentPtr& fragment : snapshot->fragments) {
      add(*fragment->base, "base", fragment->deleted.size());
      for (const Overlay& overlay : fragment->overlays) add(*overlay.file, "overlay", 0);
    }
  }
  return out;
}

Listing Errors(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText},
               {"column_name", kText},
               {"job_id", kCount},
               {"row_id", kCount},
               {"message", kText}}};
  Store& store = transaction.store();
  for (const ObjectPtr& table : access.Visible(transaction.objects().WithRows())) {
    if (table->column_options.empty()) continue;
    SnapshotPtr snapshot = transaction.Table(table->id);
    std::map<std::pair<FieldId, RowId>, RowError> recorded;
    for (RowError& error :
         store.catalog().Use([&](auto& sql) { return ReadRowErrors(sql, table->id); })) {
      std::pair cell(error.field, error.row);
      recorded[cell] = std::move(error);
    }
    for (const auto& [field, rows] : store.reader().FailedRows(*snapshot)) {
      for (RowId row : rows.Values()) {
        // RESTORE can bring back a failed cell whose record VACUUM has removed.
        std::optional<int64_t> job;
        std::string message = "VACUUM removed the message. A refresh with retry_failed gives it.";
        if (auto error = recorded.find({field, row}); error != recorded.end()) {
          job = Number(error->second.job);
          message = std::move(error->second.message);
        }
        out.Add(table->name.ToString(), snapshot->schema->Get(field).name, job, row, message);
      }
    }
  }
  return out;
}

Listing Settings(Transaction& transaction, const Access& /*access*/) {
  Listing out{
      {{"name", kText}, {"value", kText}, {"default_value", kText}, {"description", kText}}};
  OptionReader defaults(SettingSpecs(), transaction.store().config().machine_defaults);
  for (const OptionSpec& spec : SettingSpecs()) {
    std::string name(spec.name);
    out.Add(name, std::string(transaction.settings().Text(name)), std::string(defaults.Text(name)),
            std::string(spec.description));
  }
  return out;
}

Listing Functions(Transaction& transaction, const Access& access) {
  Listing out{{{"name", kText},
               {"version", kCount},
               {"parameter_types", kText},
               {"return_type", kText},
               {"used_by", kText},
               {"full_name", kText}}};
  for (const ObjectPtr& function :
       access.Visible(transaction.objects().OfKind(ObjectKind::kFunction))) {
    auto definition = FunctionDefinition::Of(*function);
    std::ranges::replace(definition.spec.parameter_types, std::string(), std::string("ANY"));
    std::vector<std::string> users;
    for (const FunctionUse& use : ColumnsCalling(transaction, *function)) {
      if (!access.CanSee(*use.table)) continue;
      users.push_back(
          Concat(use.column, " (version ", FunctionDefinition::Of(*use.version).version, ")"));
    }
    for (const ObjectPtr& view : access.Visible(ViewsUsing(transaction.objects(), function->id)))
      users.push_back(view->name.ToString());
    out.Add(function->name.name, definition.version, Join(definition.spec.parameter_types),
            definition.spec.return_type, Join(users), function->name.ToString());
  }
  return out;
}

Listing Tables(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText},
               {"version", kCount},
               {"row_count", kCount},
               {"update_mode", kText},
               {"conflict_scope", kText},
               {"role", kText}}};
  for (const ObjectPtr& table : access.Visible(transaction.objects().OfKind(ObjectKind::kTable))) {
    SnapshotPtr rows = transaction.Table(table->id);
    OptionReader options = OptionReader::ForTable(*table);
    out.Add(table->name.ToString(), Number(rows->version), rows->RowCount(),
            std::string(options.Text("update_mode")), std::string(options.Text("conflict_scope")),
            RoleOn(access, *table));
  }
  return out;
}

Listing Tags(Transaction& transaction, const Access& access) {
  Listing out{{{"table_name", kText}, {"tag", kText}, {"version", kCount}}};
  for (const ObjectPtr& table : access.Visible(transaction.objects().WithRows())) {
    for (const auto& [tag, version] : table->tags)
      out.Add(table->name.ToString(), tag, Number(version));
  }
  return out;
}

Listing MaterializedViews(Transaction& transaction, const Access& access) {
  Listing out{{{"name", kText},
               {"table_name", kText},
               {"auto_refresh_enabled", kFlag},
               {"auto_refresh_interval_seconds", kNumber},
               {"version", kCount},
               {"source_versions", kText},
               {"definition", kText},
               {"role", kText},
               {"owner", kText},
               {"refresh_mode", kText}}};
  for (const ObjectPtr& view :
       access.Visible(transaction.objects().OfKind(ObjectKind::kMaterializedView))) {
    SnapshotPtr rows = transaction.Table(view->id);
    std::vector<std::string> sources;
    for (const auto& [id, version] : rows->sources.versions) {
      ObjectPtr source = transaction.objects().Find(id);
      if (source && access.CanSee(*source))
        sources.push_back(Concat(source->name.ToString(), "@", Number(version)));
    }
    std::ranges::sort(sources);
    auto definition = ViewDefinition::Of(*view);
    OptionReader options = OptionReader::ForView(*view);
    out.Add(view->name.name, view->name.ToString(), options.Flag("auto_refresh_enabled"),
            options.Seconds("auto_refresh_interval_seconds"), Number(rows->version), Join(sources),
            CanReadSources(transaction, access, definition) ? definition.query : "",
            RoleOn(access, *view), OwnerOf(transaction, *view).name(),
            std::string(options.Text("refresh_mode")));
  }
  return out;
}

Listing SystemViews(Transaction& transaction, const Access& access);

const std::map<std::string, Listing (*)(Transaction&, const Access&)>& Views() {
  static const std::map<std::string, Listing (*)(Transaction&, const Access&)> kViews = {
      {"dependencies", ListDependencies},
      {"errors", Errors},
      {"files", Files},
      {"freshness", ListFreshness},
      {"functions", Functions},
      {"grants", ListGrants},
      {"materialized_views", MaterializedViews},
      {"settings", Settings},
      {"system_views", SystemViews},
      {"tables", Tables},
      {"tags", Tags},
      {"users", ListUsers},
      {"versions", Versions}};
  return kViews;
}

// Jobs can be many, so they are read once the query's filters are known. Other views are read as
// they are bound.
constexpr std::array<std::string_view, 2> kJobViews = {"archived_jobs", "jobs"};
bool ListsJobs(const std::string& view) { return std::ranges::count(kJobViews, view) > 0; }

Listing SystemViews(Transaction& /*transaction*/, const Access& /*access*/) {
  Listing out{{{"name", kText}}};
  for (std::string_view name : kJobViews) out.Add(std::string(name));
  for (const auto& view : Views()) out.Add(view.first);
  return out;
}

struct Rows : dd::TableFunctionData {
  bool SupportStatementCache() const override { return false; }
  std::string view;
  Listing listing;
  std::optional<JobId> only_job;
};

struct Position : dd::GlobalTableFunctionState {
  std::optional<Listing> jobs;
  size_t next = 0;
};

dd::unique_ptr<dd::FunctionData> Bind(dd::ClientContext& context, dd::TableFunctionBindInput& input,
                                      Types& types, dd::vector<dd::Identifier>& names) {
  auto rows = dd::make_uniq<Rows>();
  ForDuckDb([&] {
    std::string name = input.inputs[0].ToString();
    if (!IsSystemView(name)) Refuse("There is no system view named ", name, ".");
    Client& client = Client::Of(context);
    rows->view = name;
    rows->listing =
        ListsJobs(name) ? NoJobs() : Views().at(name)(client.transaction(), client.access());
  });
  for (const auto& [name, type] : rows->listing.columns) {
    names.emplace_back(name);
    types.push_back(type);
  }
  return rows;
}

// Notes a filter `job_id = constant`. DuckDB still applies them all.
void NoteSoughtJob(dd::ClientContext& /*context*/, dd::LogicalGet& get, dd::FunctionData* data,
                   dd::vector<ExpressionPtr>& filters) {
  auto& rows = data->Cast<Rows>();
  if (!ListsJobs(rows.view)) return;
  for (const ExpressionPtr& filter : filters) {
    if (filter->GetExpressionType() != dd::ExpressionType::COMPARE_EQUAL) continue;
    const auto& equality = filter->Cast<dd::BoundFunctionExpression>();
    const dd::Expression& left = dd::BoundComparisonExpression::Left(equality);
    const dd::Expression& right = dd::BoundComparisonExpression::Right(equality);
    if (left.GetExpressionClass() != dd::ExpressionClass::BOUND_COLUMN_REF ||
        right.GetExpressionClass() != dd::ExpressionClass::BOUND_CONSTANT) {
      continue;
    }
    dd::ColumnBinding column = left.Cast<dd::BoundColumnRefExpression>().Binding();
    const dd::Value& id = right.Cast<dd::BoundConstantExpression>().GetValue();
    bool is_job_id =
        column.table_index == get.table_index && get.GetColumnIndex(column).GetPrimaryIndex() == 0;
    if (is_job_id && !id.IsNull()) rows.only_job = JobId{id.GetValue<int64_t>()};
  }
}

dd::unique_ptr<dd::GlobalTableFunctionState> Start(dd::ClientContext& context,
                                                   dd::TableFunctionInitInput& input) {
  const auto& rows = input.bind_data->Cast<Rows>();
  auto position = dd::make_uniq<Position>();
  if (!ListsJobs(rows.view)) return position;
  ForDuckDb([&] {
    Client& client = Client::Of(context);
    position->jobs =
        Jobs(client.transaction(), client.access(), rows.view == "archived_jobs", rows.only_job);
  });
  return position;
}

void Fill(dd::ClientContext& /*context*/, dd::TableFunctionInput& input, dd::DataChunk& output) {
  auto& position = input.global_state->Cast<Position>();
  const Listing& listing = position.jobs ? *position.jobs : input.bind_data->Cast<Rows>().listing;
  listing.Fill(output, position.next);
}

}  // namespace

bool IsSystemView(const std::string& name) { return ListsJobs(name) || Views().contains(name); }

dd::TableFunction SystemViewFunction() {
  dd::TableFunction function("upwell_system", {dd::LogicalType(kText)}, Fill, Bind, Start);
  function.pushdown_complex_filter = NoteSoughtJob;
  // Start() uses the transaction, which belongs to the statement's thread.
  function.global_initialization = dd::TableFunctionInitialization::INITIALIZE_ON_SCHEDULE;
  return function;
}

}  // namespace upwell::sql
