#include "server/http/metrics.h"

#include <array>

#include "server/http/relations.h"
#include "upwell/database.h"

namespace upwell::server::http {
namespace {

struct Gauge {
  const char* name;
  const char* help;
};

// Each is a column of kOutputs.
constexpr std::array kOutputGauges = {
    Gauge{"fresh", "1 if the output and all that it reads are up to date."},
    Gauge{"lag_seconds", "The age of the oldest change that the output has not taken in."},
    Gauge{"pending_rows", "Cells to compute, or for a view, source rows that have changed."},
    Gauge{"failed_rows", "Cells whose computation raised an error."},
    Gauge{"failed_jobs", "Refreshes that failed or timed out, and are not yet archived."},
    Gauge{"consecutive_failures", "Those of them that came after the last success."},
    Gauge{"auto_refresh_enabled", "1 if the output's own switch is on."},
    Gauge{"last_success_timestamp_seconds", "When a refresh last succeeded."}};

constexpr const char* kOutputs = R"(
  SELECT f.table_name, coalesce(f.column_name, '') AS column_name, is_fresh::INTEGER AS fresh,
         lag_seconds, pending_rows, failed_rows, count(j.job_id) AS failed_jobs,
         count(j.job_id) FILTER (last_success_at IS NULL OR j.finished_at > last_success_at)
           AS consecutive_failures,
         auto_refresh_enabled::INTEGER AS auto_refresh_enabled,
         last_success_at AS last_success_timestamp_seconds
  FROM upwell.freshness f LEFT JOIN upwell.jobs j
    ON j.table_name = f.table_name AND j.column_name IS NOT DISTINCT FROM f.column_name
   AND j.kind LIKE '%refresh' AND j.state IN ('failed', 'timed_out')
  GROUP BY ALL ORDER BY 1, 2)";

constexpr const char* kUnfinishedJobs = R"(
  SELECT state, count(job_id) AS jobs
  FROM (VALUES ('queued'), ('in_progress')) s(state) LEFT JOIN upwell.jobs USING (state)
  GROUP BY state ORDER BY state)";

std::string Label(const std::string& name, const std::string& value) {
  std::string text = name + "=\"";
  for (const char byte : value) {
    if (byte == '\\' || byte == '"' || byte == '\n') text += '\\';
    text += byte == '\n' ? 'n' : byte;
  }
  return text + '"';
}

class Page {
 public:
  void StartGauge(const std::string& name, const std::string& help) {
    name_ = "upwell_" + name;
    text_ += "# HELP " + name_ + " " + help + "\n# TYPE " + name_ + " gauge\n";
  }
  // A value that is not known has no sample.
  void Add(const std::string& labels, const Json& value) {
    if (value.is_null()) return;
    text_ += name_ + (labels.empty() ? "" : "{" + labels + "}") + " " + ToText(value) + "\n";
  }
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace

std::string Metrics(Connection& connection, int64_t sql_connections) {
  Page page;
  page.StartGauge("build_info", "Always 1.");
  page.Add(Label("version", Version()), 1);
  page.StartGauge("connections", "Clients of the PostgreSQL port.");
  page.Add("", sql_connections);
  page.StartGauge("jobs", "Jobs that have not ended.");
  for (const Json& row : Query(connection, kUnfinishedJobs)) {
    page.Add(Label("state", row.at("state")), row.at("jobs"));
  }
  const Json outputs = Query(connection, kOutputs);
  for (const Gauge& gauge : kOutputGauges) {
    page.StartGauge(std::string("output_") + gauge.name, gauge.help);
    for (const Json& row : outputs) {
      page.Add(Label("table", row.at("table_name")) + "," + Label("column", row.at("column_name")),
               row.at(gauge.name));
    }
  }
  return page.text();
}

}  // namespace upwell::server::http
