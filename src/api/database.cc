#include "upwell/database.h"

#include "catalog/password.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/session.h"
#include "table/copy.h"
#include "table/verify.h"

namespace upwell {

Database::Database(const std::filesystem::path& location, const Options& options)
    : engine_(sql::FromDuckDb([&] { return std::make_shared<sql::Engine>(location, options); })) {}

Database::~Database() { Close(); }

bool Database::was_created() const { return engine_->store().catalog().was_created(); }

Connection Database::Connect() { return Connection(engine_->Connect()); }

Connection Database::Connect(const SessionOptions& options) {
  return Connection(engine_->Connect(options));
}

bool Database::HasUsers() { return !engine_->NewestObjects()->OfKind(ObjectKind::kUser).empty(); }

PasswordVerifier Database::VerifierOf(std::string_view user) {
  return upwell::VerifierOf(*engine_->NewestObjects(), user);
}

bool Database::CheckPassword(std::string_view user, std::string_view password) {
  return Matches(VerifierOf(user), password);
}

std::vector<std::string> Database::Verify() {
  std::vector<std::string> faults;
  // As a statement, so that closing the database waits for it.
  std::shared_ptr<sql::Session> session = engine_->Connect();
  session->Statement([&] {
    faults = upwell::Verify(engine_->store());
    return session->NoRows();
  });
  return faults;
}

void Database::CopyTo(const std::filesystem::path& location, const std::string& storage) {
  std::shared_ptr<sql::Session> session = engine_->Connect();
  session->Statement([&] {
    CopyDatabase(engine_->store(), location, storage, session->monitor());
    return session->NoRows();
  });
  std::vector<std::string> faults =
      Database(location, {.read_only = true, .storage = storage}).Verify();
  if (faults.empty()) return;
  throw StorageError(Concat("The copy in ", ShownLocation(location),
                            " is damaged, so verify its source too. ", faults.front()));
}

void Database::Close() { engine_->Close(); }

const char* Version() { return UPWELL_VERSION; }

}  // namespace upwell
