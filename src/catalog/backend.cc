#include "catalog/backend.h"

#include "base/text.h"
#include "base/url.h"
#include "catalog/postgres/backend.h"
#include "storage/file_system.h"

namespace upwell {
namespace {

class Embedded final : public Backend {
 public:
  explicit Embedded(const std::string& directory)
      : directory_(std::filesystem::absolute(directory)) {}

  std::string name() const override { return directory_; }
  std::filesystem::path directory() const override { return directory_; }
  // Each has a cache of 2 MB.
  size_t pool_size() const override { return 8; }

  bool MayExist() const override {
    std::error_code ignored;
    return std::filesystem::exists(file_, ignored);
  }

  std::unique_ptr<SqlConnection> Connect(bool read_only) override {
    CreateDirectories(directory_);
    return OpenSqlite(file_, read_only);
  }

  std::shared_ptr<Presence> Enter() override { return OpenFileLocks(directory_ / "locks"); }

 private:
  std::filesystem::path directory_;
  std::filesystem::path file_ = directory_ / "catalog.sqlite";
};

}  // namespace

std::unique_ptr<Backend> OpenBackend(const std::string& location) {
  std::string scheme = SchemeOf(location);
  if (scheme.empty()) return std::make_unique<Embedded>(location);
  if (scheme == "postgresql" || scheme == "postgres") return postgres_catalog::Open(location);
  throw InvalidStatementError(Concat("A database is a directory or a postgresql:// URL, and not ",
                                     scheme, "://.",
                                     scheme == "s3" ? " Give the bucket as its storage." : ""));
}

}  // namespace upwell
