#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "base/monitor.h"

namespace upwell {

// The worker died or overran its time, and is of no further use.
class WorkerLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Frames to and from a Python process, over a stream socket.
class Channel {
 public:
  // The first byte of a frame.
  enum class Kind : char {
    kLoad = 'L',
    kResultType = 'T',
    kCall = 'C',
    kNodes = 'N',
    kStartWorker = 'W',
    kReady = 'R',
    kValues = 'V',
    kFailed = 'F',
    // The same as the capitals, with the bytes in the mailbox.
    kCallByMailbox = 'c',
    kValuesByMailbox = 'v',
  };
  struct Frame {
    Kind kind;
    std::shared_ptr<arrow::Buffer> bytes;
  };
  struct Patience {
    Monitor& monitor;
    std::optional<std::chrono::steady_clock::time_point> deadline;
  };

  Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  void Send(Kind kind, const arrow::BufferVector& pieces, const Patience& patience);
  Frame Receive(const Patience& patience);
  // Gives the far end of a new channel to the process at the far end of this one.
  void Pass(Channel& other, const Patience& patience);
  // The far end learns of this at once, even if a forked child has a copy of the socket.
  void HangUp() const;

 protected:
  struct End {
    End() = default;
    End(const End&) = delete;
    End& operator=(const End&) = delete;
    ~End() { Close(); }
    void Close();
    int number = -1;
  };

  // For when the far end may outlive its process.
  virtual bool HasExited() const { return false; }
  // Called once the far end has gone.
  virtual std::string ExplainLoss(Monitor& monitor);

  End far_end_;  // Until it is given away.
  // Memory shared with the far end, if any. Calls go in its first half, and values in the second.
  std::span<uint8_t> mailbox_;

 private:
  template <typename Move>
  void Transfer(int64_t size, int16_t readiness, const Patience& patience, const Move& move);

  End socket_;
  // Only a reply by mailbox says that the far end has let go of the last call.
  bool is_mailbox_free_ = false;
};

}  // namespace upwell
