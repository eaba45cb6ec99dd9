#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/postgres/replies.h"
#include "server/postgres/requests.h"
#include "upwell/postgres.h"

namespace upwell::server::postgres {

// One statement, translated. It is planned afresh each time that it runs.
class Prepared {
 public:
  explicit Prepared(PostgresStatement statement) : statement_(std::move(statement)) {}
  explicit Prepared(const request::Parse& parse);

  const PostgresStatement& statement() const { return statement_; }

  // The SQL types that the client gave its parameters, or empty ones.
  std::vector<std::string> DeclaredTypes() const;
  // Gives a type to each parameter that has none, from the statement's own or else text.
  void InferTypes(const std::vector<std::string>& sql_types);
  const std::vector<uint32_t>& parameter_oids() const { return oids_; }

  // Whether reading these values takes a type that is not known yet.
  bool NeedsTypes(const request::Bind& bind) const;
  Parameters Read(const request::Bind& bind) const;

  // The columns as the client last heard of them. It will read later results by these.
  const std::optional<Fields>& described() const { return described_; }
  void NoteDescribed(Fields fields) { described_ = std::move(fields); }

 private:
  PostgresStatement statement_;
  std::vector<uint32_t> oids_;
  std::optional<Fields> described_;
};

using PreparedPtr = std::shared_ptr<Prepared>;

}  // namespace upwell::server::postgres
