#include "catalog/catalog.h"

#include "base/text.h"
#include "catalog/schema.h"

namespace upwell {
namespace {

// A thread that holds a connection may need a second, so it cannot wait for ever.
constexpr std::chrono::milliseconds kWaitForConnection{250};

std::optional<int64_t> ReadFormatVersion(SqlConnection& sql) {
  if (!sql.HasTable("state")) return std::nullopt;
  return sql.Scalar<int64_t>("SELECT format_version FROM state");
}

}  // namespace

CatalogState ReadState(SqlConnection& sql) {
  CatalogState state;
  sql.Run("SELECT sequence, job_activity FROM state", {},
          [&](const SqlRow& row) { row.Into(state.sequence, state.job_activity); });
  return state;
}

void WriteSequence(SqlConnection& sql, Sequence sequence) {
  sql.Run("UPDATE state SET sequence = ?", {sequence});
}

std::string ReadStorage(SqlConnection& sql) {
  return sql.Scalar<std::string>("SELECT storage FROM state").value_or("");
}

void WriteStorage(SqlConnection& sql, const std::string& storage) {
  sql.Run("UPDATE state SET storage = ?", {storage});
}

Catalog::Catalog(Backend& backend, bool read_only, const Initializer& initialize)
    : backend_(backend), read_only_(read_only) {
  bool may_create = initialize && !read_only;
  std::optional<int64_t> format;
  if (may_create || backend.MayExist()) format = Read(ReadFormatVersion);
  if (!format) {
    if (!may_create) throw StorageError("There is no Upwell database in " + backend.name() + ".");
    format = Write([&](SqlConnection& sql) {
      if (std::optional<int64_t> raced = ReadFormatVersion(sql)) return *raced;
      CreateTables(sql);
      initialize(sql);
      was_created_ = true;
      return kFormatVersion;
    });
  }
  if (*format > kFormatVersion) {
    throw StorageError(Concat("This database has format version ", *format,
                              ", which is newer than this release of Upwell reads (",
                              kFormatVersion, "). Upgrade Upwell to open it."));
  }
}

void Catalog::RequireWritable() const {
  if (read_only_) throw PermissionDeniedError("No permission to write: the database is read-only.");
}

std::shared_ptr<SqlConnection> Catalog::Borrow(Durability durability) {
  std::unique_ptr<SqlConnection> sql;
  {
    std::unique_lock lock(pool_mutex_);
    returned_.wait_for(lock, kWaitForConnection, [&] { return lent_ < backend_.pool_size(); });
    if (!idle_.empty()) {
      sql = std::move(idle_.back());
      idle_.pop_back();
    }
    ++lent_;
  }
  auto give_back = [this](SqlConnection* used) {
    std::unique_ptr<SqlConnection> spare(used);
    std::scoped_lock lock(pool_mutex_);
    if (--lent_ + idle_.size() < backend_.pool_size() && spare) idle_.push_back(std::move(spare));
    returned_.notify_one();
  };
  try {
    if (!sql) sql = backend_.Connect(read_only_);
    sql->SetDurability(durability);
  } catch (...) {
    give_back(nullptr);
    throw;
  }
  return {sql.release(), give_back};
}

}  // namespace upwell
