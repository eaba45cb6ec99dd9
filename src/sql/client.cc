#include "sql/client.h"

#include <array>

#include "sql/catalog/entry_cache.h"
#include "sql/engine.h"
#include "sql/errors.h"

namespace upwell::sql {
namespace {

constexpr const char* kStateKey = "upwell";
constexpr size_t kMaxParsedViews = 64;

constexpr std::array kSettingsOfMeaning = {"Calendar",
                                           "default_collation",
                                           "default_null_order",
                                           "default_order",
                                           "disable_timestamptz_casts",
                                           "error_on_division_by_zero",
                                           "ieee_floating_point_ops",
                                           "integer_division",
                                           "order_by_non_integer_literal",
                                           "regex_match_operator_semantics",
                                           "scalar_subquery_error_on_multiple_rows"};

dd::Value SettingOf(dd::ClientContext& context, const char* name) {
  dd::Value value;
  context.TryGetCurrentSetting(name, value);
  return value;
}

struct ClientPointer : dd::ClientContextState {
  explicit ClientPointer(Client& owner) : client(owner) {}
  // A plan that was kept may have been made with rights that the user has lost.
  dd::RebindQueryInfo OnRebindPreparedStatement(dd::ClientContext& /*context*/,
                                                dd::BindPreparedStatementCallbackInfo& /*info*/,
                                                dd::RebindQueryInfo current) override {
    return client.access().is_admin() ? current : dd::RebindQueryInfo::ATTEMPT_TO_REBIND;
  }
  Client& client;
};

template <typename Query>
void ThrowIfFailed(const Query& query) {
  if (query.HasError()) ThrowFromDuckDb(query.GetErrorObject());
}

}  // namespace

void Notices::Add(std::string notice) {
  std::scoped_lock lock(mutex_);
  if (std::ranges::count(notices_, notice) == 0) notices_.push_back(std::move(notice));
}

std::vector<std::string> Notices::All() const {
  std::scoped_lock lock(mutex_);
  return notices_;
}

Client::Client(Engine& engine, dd::DuckDB& database)
    : engine_(engine), connection_(database), entries_(std::make_unique<EntryCache>(*this)) {
  context().registered_state->Insert(kStateKey, dd::make_shared_ptr<ClientPointer>(*this));
  context().config.print_progress_bar = false;
}

Client::~Client() = default;

Client* Client::Find(dd::ClientContext& context) {
  auto pointer = context.registered_state->Get<ClientPointer>(kStateKey);
  return pointer ? &pointer->client : nullptr;
}

Client& Client::Of(dd::ClientContext& context) {
  Client* client = Find(context);
  if (client == nullptr)
    throw dd::CatalogException("Only Upwell's own connections can read its tables");
  return *client;
}

Transaction& Client::transaction() const { return *transaction_; }

void Client::BeginStatement(Transaction& transaction, Monitor& monitor) {
  transaction_ = &transaction;
  monitor_ = &monitor;
  statement_ = {};
  entries_->Trim();
  engine_.Follow(transaction.state());
}

ObjectName Client::CurrentCollection() const {
  const dd::CatalogSearchEntry& path =
      dd::ClientData::Get(context()).catalog_search_path->GetDefault();
  return {Text(dd::DatabaseManager::TryGetDefaultDatabase(context())),
          path.GetSchema().empty() ? kDefaultCollection : Text(path.GetSchema())};
}

SqlContext Client::CurrentSqlContext() const {
  SqlContext current{CurrentCollection(), SettingOf(context(), "TimeZone").ToString()};
  for (const char* name : kSettingsOfMeaning)
    current.settings[name] = SettingOf(context(), name).ToString();
  return current;
}

void Client::UseSqlContext(const SqlContext& sql_context) {
  // Directly, since SET would change some of them for every connection.
  for (const auto& [name, value] : sql_context.settings) {
    if (auto used = settings_in_use_.find(name);
        used != settings_in_use_.end() && used->second == value)
      continue;
    dd::optional_ptr<const dd::ConfigurationOption> unused;
    dd::optional_idx index =
        dd::DBConfig::GetConfig(context()).TryGetSettingIndex(dd::Identifier(name), unused);
    context().config.user_settings.SetUserSetting(
        index.GetIndex(),
        dd::Value(value).DefaultCastAs(SettingOf(context(), name.c_str()).type()));
    settings_in_use_[name] = value;
  }
  if (!sql_context.time_zone.empty() &&
      SettingOf(context(), "TimeZone").ToString() != sql_context.time_zone) {
    Run("SET SESSION TimeZone = " + Quote(sql_context.time_zone, '\''));
  }
  const ObjectName& name = sql_context.collection;
  dd::CatalogSearchPath& path = *dd::ClientData::Get(context()).catalog_search_path;
  if (transaction().objects().Find(ObjectKind::kCollection, name)) {
    path.Set({dd::Identifier(name.workspace), dd::Identifier(name.collection)},
             dd::CatalogSetPathType::SET_DIRECTLY);
  } else {
    path.Reset();
  }
}

dd::unique_ptr<dd::SQLStatement> Client::Parse(const std::string& sql) const {
  dd::Parser parser(context());
  try {
    parser.ParseQuery(sql);
  } catch (const std::exception& exception) {
    dd::ErrorData error(exception);
    context().ProcessError(error, sql);
    ThrowFromDuckDb(error);
  }
  if (parser.statements.size() != 1) Refuse("Expected exactly one statement.");
  return std::move(parser.statements.front());
}

dd::unique_ptr<dd::SQLStatement> Client::Parse(const ViewDefinition& view) {
  if (parsed_views_.size() > kMaxParsedViews) parsed_views_.clear();
  dd::unique_ptr<dd::SQLStatement>& parsed = parsed_views_[view.id];
  if (!parsed) parsed = Parse(view.query);
  return parsed->Copy();
}

dd::unique_ptr<dd::QueryResult> Client::Submit(dd::unique_ptr<dd::SQLStatement> statement,
                                               const Parameters& parameters) {
  BoundParameters values = BindParameters(context(), parameters);
  try {
    dd::PreparedStatement::VerifyParameters(values, statement->named_param_map, &context());
  } catch (const dd::Exception& error) {
    if (statement->type != dd::StatementType::PREPARE_STATEMENT)
      Refuse(dd::ErrorData(error).RawMessage());
  }
  dd::unique_ptr<dd::QueryResult> result = connection_.Submit(std::move(statement), values);
  ThrowIfFailed(*result);
  return result;
}

template <typename Query>
dd::QueryResultState Client::Step(Query& query) const {
  if (monitor_->ShouldStop()) context().Interrupt();
  dd::QueryResultState state = query.ExecuteTask();
  if (state == dd::QueryResultState::BLOCKED || state == dd::QueryResultState::NO_TASKS_AVAILABLE) {
    query.WaitForTask();
  }
  return state;
}

void Client::Complete(dd::QueryResult& result) const {
  result.Materialize();
  while (!result.HasError() && result.IsOpen() && !dd::IsTerminal(Step(result))) {
  }
  if (!result.HasError()) result.Complete();
  ThrowIfFailed(result);
}

dd::unique_ptr<dd::DataChunk> Client::Fetch(dd::QueryResultStream<>& stream) const {
  dd::unique_ptr<dd::DataChunk> chunk;
  if (monitor_->ShouldStop()) context().Interrupt();
  while (!dd::IsTerminal(stream.TryFetch(chunk)) && !chunk) Step(stream);
  ThrowIfFailed(stream);
  return chunk;
}

void Client::Run(const std::string& sql) { ThrowIfFailed(*connection_.Query(sql)); }

void Client::ForEachChunk(dd::unique_ptr<dd::QueryResult> query,
                          const std::function<void(dd::DataChunk&)>& visit) const {
  dd::QueryResultStream<> stream(std::move(query));
  while (dd::unique_ptr<dd::DataChunk> chunk = Fetch(stream)) visit(*chunk);
}

void Client::WithCatalog(const std::function<void()>& work) const {
  FromDuckDb([&] { context().RunFunctionInTransaction([&] { ForDuckDb(work); }); });
}

}  // namespace upwell::sql
