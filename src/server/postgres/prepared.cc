#include "server/postgres/prepared.h"

#include "server/postgres/values.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr uint32_t kUnspecified = 0;
constexpr uint32_t kUnknown = 705;

// A cast is left out where the value settles the type. Text and small integers are then as
// adaptable as literals.
std::string CastFor(uint32_t oid) {
  std::optional<PostgresType> type = PostgresType::ForOid(oid);
  if (!type) return "";
  std::string sql_type = type->sql_type();
  for (const char* plain : {"VARCHAR", "SMALLINT", "INTEGER", "DOUBLE", "BOOLEAN", "BLOB"}) {
    if (sql_type == plain) return "";
  }
  return sql_type;
}

}  // namespace

Prepared::Prepared(const request::Parse& parse) : oids_(parse.parameter_oids) {
  std::vector<std::string> casts;
  for (uint32_t& oid : oids_) {
    if (oid == kUnknown) oid = kUnspecified;
    casts.push_back(CastFor(oid));
  }
  std::vector<PostgresStatement> statements = TranslatePostgres(parse.sql, casts);
  if (statements.size() > 1) {
    throw InvalidStatementError("A prepared statement must be a single statement.",
                                sqlstate::kSyntax);
  }
  if (!statements.empty()) statement_ = std::move(statements.front());
  oids_.resize(std::max(oids_.size(), statement_.parameter_count));
}

std::vector<std::string> Prepared::DeclaredTypes() const {
  std::vector<std::string> types;
  for (size_t i = 0; i < statement_.parameter_count; ++i) {
    std::optional<PostgresType> type = PostgresType::ForOid(i < oids_.size() ? oids_[i] : 0);
    bool is_numeric = type && type->element == PostgresOid::kNumeric && !type->is_array;
    types.push_back(is_numeric ? "DECIMAL(38,9)" : type ? type->sql_type() : "");
    if (!type && statement_.array_parameters.contains(i)) types.back() = "VARCHAR[]";
  }
  return types;
}

void Prepared::InferTypes(const std::vector<std::string>& sql_types) {
  for (size_t i = 0; i < oids_.size(); ++i) {
    if (oids_[i] != kUnspecified) continue;
    oids_[i] = PostgresType::ForSql(i < sql_types.size() ? sql_types[i] : "").oid();
  }
}

bool Prepared::NeedsTypes(const request::Bind& bind) const {
  for (size_t i = 0; i < std::min(oids_.size(), bind.parameters.size()); ++i) {
    if (oids_[i] != kUnspecified || !bind.parameters[i]) continue;
    if (bind.parameter_formats[i] == Format::kBinary || DependsOnType(*bind.parameters[i])) {
      return true;
    }
  }
  return false;
}

Parameters Prepared::Read(const request::Bind& bind) const {
  if (bind.parameters.size() != oids_.size()) {
    throw DataError("The statement takes " + std::to_string(oids_.size()) + " parameters, not " +
                        std::to_string(bind.parameters.size()) + ".",
                    sqlstate::kProtocolViolation);
  }
  Parameters parameters;
  for (size_t i = 0; i < statement_.parameter_count; ++i) {
    const std::optional<std::string>& bytes = bind.parameters[i];
    std::optional<PostgresType> type = PostgresType::ForOid(oids_[i]);
    if (!bytes) {
      parameters.values.emplace_back();
    } else if (bind.parameter_formats[i] == Format::kText) {
      parameters.values.push_back(ReadText(*bytes, type.value_or(PostgresType())));
    } else if (type) {
      parameters.values.push_back(ReadBinary(*bytes, *type));
    } else {
      throw InvalidStatementError(
          "A parameter of type " + std::to_string(oids_[i]) + " must be sent as text.",
          sqlstate::kFeatureNotSupported);
    }
  }
  return parameters;
}

}  // namespace upwell::server::postgres
