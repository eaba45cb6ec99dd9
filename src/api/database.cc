#include "upwell/database.h"

#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/session.h"
#include "table/verify.h"

namespace upwell {

Database::Database(const std::filesystem::path& directory, const Options& options)
    : engine_(sql::FromDuckDb([&] { return std::make_shared<sql::Engine>(directory, options); })) {}

Database::~Database() { Close(); }

bool Database::was_created() const { return engine_->store().catalog().was_created(); }

Connection Database::Connect() { return Connection(engine_->Connect()); }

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

void Database::Close() { engine_->Close(); }

const char* Version() { return UPWELL_VERSION; }

}  // namespace upwell
