#pragma once

#include <csignal>

#include "upwell/connection.h"

namespace upwell::cli {

// While one of these lives, Ctrl-C stops the connection's statement instead of the program.
// They may nest, on the main thread.
class InterruptScope {
 public:
  explicit InterruptScope(Connection& connection);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  Connection* outer_connection_;
  struct sigaction outer_action_{};
};

// Whether Ctrl-C was pressed since the newest scope began.
bool WasInterrupted();
// For work between statements and between batches, which the connection cannot stop.
void ThrowIfInterrupted();

}  // namespace upwell::cli
