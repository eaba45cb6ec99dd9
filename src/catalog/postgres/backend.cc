#include "catalog/postgres/backend.h"

namespace upwell::postgres_catalog {
namespace {

// Catalog queries are brief, and a server takes 100 connections by default.
constexpr size_t kPoolSize = 4;

class Postgres final : public Backend {
 public:
  explicit Postgres(const std::string& url) : server_(std::make_shared<Server>(url)) {}

  std::string name() const override { return server_->name(); }
  std::shared_ptr<Clock> clock() const override { return server_; }
  size_t pool_size() const override { return kPoolSize; }

  std::unique_ptr<SqlConnection> Connect(bool /*read_only*/) override {
    return postgres_catalog::Connect(server_);
  }
  std::shared_ptr<Presence> Enter() override { return TakeLease(server_); }
  std::shared_ptr<void> Listen(const std::function<void()>& on_change) override {
    return postgres_catalog::Listen(server_, on_change);
  }

 private:
  std::shared_ptr<Server> server_;
};

}  // namespace

std::unique_ptr<Backend> Open(const std::string& url) { return std::make_unique<Postgres>(url); }

}  // namespace upwell::postgres_catalog
