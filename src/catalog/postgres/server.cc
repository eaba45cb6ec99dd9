#include "catalog/postgres/server.h"

#include <algorithm>

#include "base/text.h"
#include "base/url.h"
#include "catalog/postgres/libpq.h"
#include "upwell/error.h"
#include "upwell/options.h"

namespace upwell::postgres_catalog {
namespace {

constexpr int kMaxSeconds = 3600;
constexpr size_t kMaxIdentifier = 63;

Duration SinceBoot(SteadyTime time) {
  return std::chrono::duration_cast<Duration>(time.time_since_epoch());
}

Duration ReadSeconds(const std::string& name, const std::string& value, int least) {
  std::optional<double> seconds = ParseNumber(value);
  if (!seconds || *seconds < least || *seconds > kMaxSeconds) {
    throw InvalidStatementError(
        Concat(name, " must be a number from ", least, " to ", kMaxSeconds, "."));
  }
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(*seconds));
}

std::string ReadSchema(const std::string& value) {
  if (value.empty() || value.size() > kMaxIdentifier ||
      value.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw InvalidStatementError(
        "schema must be 1 to 63 lower-case letters, digits or underscores.");
  }
  return value;
}

}  // namespace

Server::Server(const std::string& url)
    : name_(ShownLocation(url)),
      clock_offset_(Clock::System()->Now().time_since_epoch() - SinceBoot(SteadyNow())) {
  Url parts = Url::Split(url);
  for (auto& [name, value] : std::exchange(parts.parameters, {})) {
    if (name == "schema") {
      schema_ = ReadSchema(value);
    } else if (name == "lease_seconds") {
      lease_ = ReadSeconds(name, value, 1);
    } else if (name == "reconnect_seconds") {
      patience_ = ReadSeconds(name, value, 0);
    } else {
      parts.parameters.emplace_back(name, value);
    }
  }
  url_ = parts.ToString();
  // libpq's own complaint would quote the URL, password and all.
  PQconninfoOption* options = Pq().PQconninfoParse(url_.c_str(), nullptr);
  if (options == nullptr || url_.find('\0') != std::string::npos) {
    Pq().PQconninfoFree(options);
    throw InvalidStatementError(
        "The catalog's URL is not valid. Check its parameters' names and its percent-encoding.");
  }
  Pq().PQconninfoFree(options);
}

Instant Server::Now() const {
  std::scoped_lock lock(mutex_);
  return Instant(SinceBoot(SteadyNow()) + clock_offset_);
}

void Server::NoteTime(Instant reading, SteadyTime asked) {
  std::scoped_lock lock(mutex_);
  // Moved only as far as the reading proves it wrong, so that a slow answer does no harm.
  clock_offset_ = std::clamp(clock_offset_, reading.time_since_epoch() - SinceBoot(SteadyNow()),
                             reading.time_since_epoch() - SinceBoot(asked));
}

void Server::NoteConnected() {
  std::scoped_lock lock(mutex_);
  has_connected_ = true;
  away_since_.reset();
}

bool Server::ShouldTryAgain() {
  std::scoped_lock lock(mutex_);
  if (!away_since_) away_since_ = SteadyNow();
  return has_connected_ && SteadyNow() < *away_since_ + patience_;
}

}  // namespace upwell::postgres_catalog
