#pragma once

#include <arrow/type_fwd.h>
#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/monitor.h"

namespace upwell {

// The worker died or overran its time, and is of no further use.
class WorkerLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A Python process, and the frames that pass to and from it. It ends with this object, or with this
// process however that ends.
class Worker {
 public:
  // The first byte of a frame.
  enum class Kind : char {
    kLoad = 'L',
    kResultType = 'T',
    kCall = 'C',
    kReady = 'R',
    kValues = 'V',
    kFailed = 'F',
  };
  struct Frame {
    Kind kind;
    std::shared_ptr<arrow::Buffer> bytes;
  };
  struct Patience {
    Monitor& monitor;
    std::optional<std::chrono::steady_clock::time_point> deadline;
  };

  explicit Worker(std::vector<std::string> command);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Send(Kind kind, const arrow::BufferVector& pieces, const Patience& patience);
  Frame Receive(const Patience& patience);
  // Whether a worker that has nothing to do is still there.
  bool IsWaiting() const;

 private:
  struct End {
    End() = default;
    End(const End&) = delete;
    End& operator=(const End&) = delete;
    ~End();
    int number = -1;
  };

  template <typename Move>
  void Transfer(int64_t size, int16_t readiness, const Patience& patience, const Move& move);
  bool HasExited() const;
  // Returns the wait status.
  int Stop();

  End socket_;
  End lifeline_;  // The worker exits when this closes.
  pid_t process_ = 0;
  pid_t parent_;
};

}  // namespace upwell
