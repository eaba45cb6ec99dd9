// REFRESH and EXPLAIN REFRESH.

#include "derived/outputs.h"
#include "derived/view_rights.h"
#include "sql/authority/jobs.h"
#include "sql/derive/computation.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/incremental/view_refresh.h"
#include "sql/parse/names.h"
#include "sql/scan/system_views.h"
#include "sql/statements/manual_jobs.h"
#include "sql/statements/statements.h"
#include "table/address_set.h"

namespace upwell::sql {
namespace {

using Type = OptionSpec::Type;

constexpr std::array kColumnRefreshOptions = {OptionSpec{"force", Type::kBoolean, "false"},
                                              OptionSpec{"retry_failed", Type::kBoolean, "false"},
                                              OptionSpec{"wait", Type::kBoolean, "true"}};
constexpr std::array kViewRefreshOptions = {OptionSpec{"full", Type::kBoolean, "false"},
                                            OptionSpec{"cascade", Type::kBoolean, "false"},
                                            OptionSpec{"wait", Type::kBoolean, "true"}};

OptionMap ReadLastOptions(Tokens& tokens, OptionSpecs specs) {
  OptionMap options;
  for (const auto& [name, value] : tokens.WithOptions()) SetOption(specs, options, name, value);
  tokens.ExpectEnd();
  return options;
}

// DuckDB refuses values that a query does not use, so those of the options are left out.
Parameters ParametersOf(const dd::SQLStatement& query, const Tokens& tokens) {
  const Parameters& given = tokens.parameters();
  Parameters used;
  for (size_t i = 0; i < given.values.size(); ++i) {
    std::string name = given.names.empty() ? std::to_string(i + 1) : given.names[i];
    if (tokens.HasTaken(i) && !query.named_param_map.contains(dd::Identifier(name))) continue;
    used.names.push_back(name);
    used.values.push_back(given.values[i]);
  }
  return used;
}

RowIdSet SelectRows(Session& session, const Object& table, const std::string& condition,
                    const Tokens& tokens) {
  Client& client = session.client();
  // Parsed alone first, so that the text cannot be more than a condition.
  dd::Parser(client.context()).ParseSingleExpression(condition);
  auto query = client.Parse(
      Concat("SELECT __upwell_address FROM ", table.name.ToSql(), " WHERE (", condition, "\n)"));
  Parameters parameters = ParametersOf(*query, tokens);
  AddressSet addresses(UINT64_MAX, "REFRESH", table.name.ToString());
  client.ForEachChunk(client.Submit(std::move(query), parameters), [&](dd::DataChunk& chunk) {
    chunk.Flatten();
    addresses.Add(
        {reinterpret_cast<const Address*>(dd::FlatVector::GetData(chunk.data[0])), chunk.size()});
  });
  Transaction& transaction = session.transaction();
  SnapshotPtr snapshot = transaction.Table(table.id);
  RowIdSet rows;
  for (const auto& [fragment, positions] : addresses.ByFragment()) {
    rows |= transaction.store().reader().IdsOf(*snapshot->fragments[fragment], positions);
  }
  return rows;
}

struct ColumnRequest {
  JobTarget target;
  CellChoice cells;
  bool wait;
};

ColumnRequest ReadColumnRequest(Session& session, Tokens& tokens, Role role) {
  std::string column = tokens.Identifier();
  tokens.Expect({"ON"});
  ObjectPtr table = RequireRows(session.client(), tokens.Name(), role);
  std::string condition = tokens.Accept({"WHERE"}) ? tokens.TextUntil({"WITH", "("}) : "";
  OptionMap given = ReadLastOptions(tokens, kColumnRefreshOptions);
  OptionReader options(kColumnRefreshOptions, given);

  FieldId field = RequireComputed(*session.transaction().Table(table->id)->schema, column).id;
  CellChoice cells{{}, options.Flag("force"), options.Flag("retry_failed")};
  if (!condition.empty()) cells.rows = SelectRows(session, *table, condition, tokens);
  return {{JobKind::kColumnRefresh, table->id, field}, cells, options.Flag("wait")};
}

}  // namespace

CursorPtr RefreshColumn(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("REFRESH");
  ColumnRequest request = ReadColumnRequest(session, tokens, Role::kWriter);
  return RunJob(session, request.target, {.cells = request.cells}, request.wait);
}

CursorPtr ExplainColumnRefresh(Session& session, Tokens& tokens) {
  ColumnRequest request = ReadColumnRequest(session, tokens, Role::kReader);
  Transaction& transaction = session.transaction();
  SnapshotPtr table = transaction.Table(request.target.table);
  Listing result{{{"column_name", kText}, {"rows_to_compute", kCount}, {"rows_in_table", kCount}}};
  for (const Output& output : WithInputs(transaction, {request.target})) {
    bool is_target = output.target == request.target;
    CellChoice cells = request.cells;
    cells.force &= is_target;
    uint64_t rows = 0;
    for (const FragmentPtr& fragment : table->fragments) {
      rows +=
          ChosenCells(transaction.store().reader(), *fragment, output.target.field, cells).size();
    }
    if (is_target || rows > 0) result.Add(output.column_name, rows, table->RowCount());
  }
  return session.Rows(result);
}

CursorPtr RefreshMaterializedView(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("REFRESH");
  ObjectPtr view = RequireMaterializedView(session.client(), tokens.Name(), Role::kWriter);
  OptionMap given = ReadLastOptions(tokens, kViewRefreshOptions);
  OptionReader options(kViewRefreshOptions, given);
  JobRequest request{.full = options.Flag("full"), .cascade = options.Flag("cascade")};
  if (request.cascade) {
    AuthorizeCascade(session.transaction(), session.client().access(), *view);
  } else {
    GiveNoticeOfMissingInputs(session, session.transaction(), view->id);
  }
  return RunJob(session, {JobKind::kViewRefresh, view->id}, request, options.Flag("wait"));
}

CursorPtr ExplainViewRefresh(Session& session, Tokens& tokens) {
  ObjectPtr view = RequireMaterializedView(session.client(), tokens.Name(), Role::kReader);
  const Access& access = session.client().access();
  if (!CanReadSources(session.transaction(), access, ViewDefinition::Of(*view))) {
    throw PermissionDeniedError(Concat("No permission: to explain its refresh, ", access.name(),
                                       " needs READER on all that ", view->name.ToString(),
                                       " reads."));
  }
  OptionMap given = ReadLastOptions(tokens, kViewRefreshOptions);
  OptionReader options(kViewRefreshOptions, given);
  Listing result{{{"step", kText}, {"detail", kText}}};
  std::vector<Output> inputs =
      WithInputs(session.transaction(), {{JobKind::kViewRefresh, view->id}});
  std::erase_if(inputs, [&](const Output& input) {
    return input.target.table == view->id || !input.is_behind;
  });
  for (const auto& [step, detail] :
       ExplainRefresh(session.client(), *view, options.Flag("full") ? kFullWasAskedFor : "")) {
    if (step != "now" || inputs.empty() || !options.Flag("cascade")) result.Add(step, detail);
  }
  for (const Output& input : inputs) {
    result.Add(
        std::string("input"),
        input.Name() + (options.Flag("cascade") ? " is refreshed first, which adds to the change"
                                                : " is behind, and is read as it is"));
  }
  return session.Rows(result);
}

}  // namespace upwell::sql
