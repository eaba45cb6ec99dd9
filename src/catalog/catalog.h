#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/ids.h"
#include "catalog/backend.h"
#include "catalog/sql_connection.h"

namespace upwell {

// Counters that tell, in one cheap read, whether anything has happened.
struct CatalogState {
  Sequence sequence{};
  int64_t job_activity = 0;
  bool operator==(const CatalogState&) const = default;
};

CatalogState ReadState(SqlConnection& sql);
void WriteSequence(SqlConnection& sql, Sequence sequence);
// Where the data files are. Empty means beside the catalog.
std::string ReadStorage(SqlConnection& sql);
void WriteStorage(SqlConnection& sql, const std::string& storage);

// Runs transactions on the catalog from any thread.
class Catalog {
 public:
  using Initializer = std::function<void(SqlConnection&)>;

  // If there is no catalog, makes the schema and calls `initialize` in one transaction, or without
  // `initialize` fails. Refuses a format that is newer than this build.
  Catalog(Backend& backend, bool read_only, const Initializer& initialize);

  bool was_created() const { return was_created_; }
  void RequireWritable() const;

  template <typename Work>
  auto Read(const Work& work) {
    return Transact(false, work);
  }
  // Undone if `work` throws.
  template <typename Work>
  auto Write(const Work& work, Durability durability = Durability::kAtOnce) {
    RequireWritable();
    std::scoped_lock turn(writer_mutex_);
    return Transact(true, work, durability);
  }
  // For what needs no transaction, or cannot run in one.
  template <typename Work>
  auto Use(const Work& work) {
    return work(*Borrow());
  }

 private:
  std::shared_ptr<SqlConnection> Borrow(Durability durability = Durability::kAtOnce);

  template <typename Work>
  auto Transact(bool for_writing, const Work& work, Durability durability = Durability::kAtOnce) {
    std::shared_ptr<SqlConnection> sql = Borrow(durability);
    sql->Begin(for_writing);
    try {
      if constexpr (std::is_void_v<decltype(work(*sql))>) {
        work(*sql);
        sql->Commit();
      } else {
        auto result = work(*sql);
        sql->Commit();
        return result;
      }
    } catch (...) {
      sql->Rollback();
      throw;
    }
  }

  Backend& backend_;
  bool read_only_;
  bool was_created_ = false;
  std::mutex writer_mutex_;
  std::mutex pool_mutex_;
  std::condition_variable returned_;
  size_t lent_ = 0;
  std::vector<std::unique_ptr<SqlConnection>> idle_;
};

}  // namespace upwell
