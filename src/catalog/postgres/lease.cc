// Presence across machines. Each process keeps one row in `leases`, whose pin is at or below all of
// its own. Taking a lower pin writes the row first; releases are written later, in the background.
// So a busy process writes it a few times a second, however many queries it runs.
//
// VACUUM deletes a row that has expired before it disregards it. A process that finds its row gone
// begins a new term, and the pins of earlier terms can no longer commit.

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <set>
#include <thread>

#include "base/text.h"
#include "catalog/postgres/backend.h"

namespace upwell::postgres_catalog {
namespace {

constexpr std::chrono::milliseconds kTick{200};
constexpr std::chrono::milliseconds kPause{10};
// One tick to see that a process has gone idle, one to write it, and some slack.
constexpr int kTicksToRelease = 5;
constexpr int kRenewalsPerLease = 6;
constexpr Sequence kNoPin{INT64_MAX};

std::optional<Sequence> IfAny(Sequence pin) {
  return pin == kNoPin ? std::nullopt : std::optional(pin);
}

class Lease final : public Presence, public std::enable_shared_from_this<Lease> {
 public:
  explicit Lease(std::shared_ptr<Server> server) : server_(std::move(server)) {
    Publish();
    thread_ = std::jthread(std::bind_front(&Lease::Keep, this));
  }

  ~Lease() override {
    thread_ = {};
    try {
      sql_->Run("DELETE FROM leases WHERE owner = ?", {owner()});
    } catch (const Error&) {
      return;  // It expires.
    }
  }

  bool IsAlive(OwnerId other) override { return other == owner() || HasLive("owner = ?", other); }

  Hold Pin(Sequence sequence) override {
    std::unique_lock lock(mutex_);
    auto place = pins_.insert(sequence);
    last_pin_ = sequence;
    bool is_covered = Covers(sequence);
    auto* term = new int64_t(term_);
    lock.unlock();
    std::shared_ptr<int64_t> hold(term, [self = shared_from_this(), place](const int64_t* ended) {
      delete ended;
      // In a forked child the mutex may belong to a thread that is not there.
      if (getpid() != self->process_) return;
      std::scoped_lock release_lock(self->mutex_);
      self->pins_.erase(place);
    });
    if (!is_covered) *hold = Publish(sequence);
    return hold;
  }

  Hold AnnounceScheduler() override {
    ++schedulers_;
    Hold hold(this, [self = shared_from_this()](void* /*unused*/) { --self->schedulers_; });
    Publish();
    return hold;
  }

  void Confirm(SqlConnection& sql, const Hold& pin) override {
    if (sql.Scalar<bool>("SELECT 1 FROM leases WHERE term = ? FOR KEY SHARE",
                         {*std::static_pointer_cast<int64_t>(pin)})) {
      return;
    }
    std::scoped_lock lock(mutex_);
    renewed_at_.reset();
    throw ConflictError(
        "This process was out of touch with the catalog for longer than its lease, and VACUUM has "
        "run since. Nothing was written. Run it again.");
  }

  void AwaitReleases() override {
    for (SteadyTime deadline = SteadyNow() + kTicksToRelease * kTick;
         HasLive("owner <> ? AND pin IS NOT NULL", owner()) && SteadyNow() < deadline;) {
      std::this_thread::sleep_for(kPause);
    }
  }

  std::optional<Sequence> OldestPin() override {
    std::scoped_lock turn(sql_mutex_);
    // A row that is locked belongs to a commit under way.
    sql_->Run(Concat("DELETE FROM leases WHERE term IN (SELECT term FROM leases WHERE owner <> ? "
                     "AND expires_at < ",
                     kNow, " FOR UPDATE SKIP LOCKED)"),
              {owner()});
    auto theirs = sql_->Scalar<Sequence>("SELECT min(pin) FROM leases WHERE owner <> ?", {owner()});
    std::scoped_lock lock(mutex_);
    return IfAny(std::min(theirs.value_or(kNoPin), OldestOwnPin()));
  }

  bool HasScheduler() override { return schedulers_ > 0 || HasSchedulerElsewhere(); }
  bool HasSchedulerElsewhere() override {
    return HasLive("owner <> ? AND is_scheduler = 1", owner());
  }

 private:
  bool HasLive(const char* condition, OwnerId subject) {
    std::scoped_lock turn(sql_mutex_);
    return sql_
        ->Scalar<bool>(Concat("SELECT 1 FROM leases WHERE ", condition, " AND expires_at >= ", kNow,
                              " LIMIT 1"),
                       {subject})
        .has_value();
  }

  // These four need `mutex_`.
  Sequence OldestOwnPin() const { return pins_.empty() ? kNoPin : *pins_.begin(); }
  // The last pin lingers for a tick, since the next query will want it.
  Sequence WantedPin() const { return std::min(OldestOwnPin(), last_pin_); }
  bool WasRenewedWithin(Duration age) const { return renewed_at_ > SteadyNow() - age; }
  bool Covers(Sequence pin) const {
    return published_ <= pin && WasRenewedWithin(server_->lease() / 2);
  }

  // Writes the row, unless `needed` is covered by now. Returns the term.
  int64_t Publish(std::optional<Sequence> needed = {}) {
    std::scoped_lock turn(sql_mutex_);
    std::unique_lock lock(mutex_);
    if (needed && Covers(*needed)) return term_;
    Sequence pin = WantedPin();
    // Until the write is known to have landed, the row may have either pin.
    published_ = std::max(published_, pin);
    int64_t term = term_;
    lock.unlock();

    SteadyTime asked = SteadyNow();
    std::optional<Instant> expiry;
    auto write = [&](const std::string& sql) {
      expiry = sql_->Scalar<Instant>(
          sql, {term, owner(), server_->lease(), IfAny(pin), schedulers_ > 0});
    };
    if (term != 0) {
      write(Concat("UPDATE leases SET expires_at = ", kNow,
                   " + ?3, pin = ?4, is_scheduler = ?5 "
                   "WHERE term = ?1 AND owner = ?2 RETURNING expires_at"));
    }
    if (!expiry) {
      term = RandomNumber();
      write(Concat("INSERT INTO leases VALUES (?1, ?2, ", kNow,
                   " + ?3, ?4, ?5) ON CONFLICT (term) "
                   "DO UPDATE SET expires_at = excluded.expires_at RETURNING expires_at"));
    }
    server_->NoteTime(expiry.value() - server_->lease(), asked);
    lock.lock();
    published_ = pin;
    renewed_at_ = asked;
    return term_ = term;
  }

  void Keep(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (!never.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
      if (published_ != WantedPin() || !WasRenewedWithin(server_->lease() / kRenewalsPerLease)) {
        lock.unlock();
        try {
          Publish();
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next tick tries again
        }
        lock.lock();
      }
      last_pin_ = kNoPin;
    }
  }

  std::shared_ptr<Server> server_;
  pid_t process_ = getpid();
  std::atomic<int> schedulers_ = 0;

  // A connection of its own, so that no query delays a renewal. Taken before `mutex_`.
  std::mutex sql_mutex_;
  std::unique_ptr<SqlConnection> sql_ = Connect(server_);

  std::mutex mutex_;
  std::multiset<Sequence> pins_;
  Sequence last_pin_ = kNoPin;
  Sequence published_ = kNoPin;
  int64_t term_ = 0;
  std::optional<SteadyTime> renewed_at_;
  std::jthread thread_;
};

}  // namespace

std::shared_ptr<Presence> TakeLease(std::shared_ptr<Server> server) {
  return std::make_shared<Lease>(std::move(server));
}

}  // namespace upwell::postgres_catalog
