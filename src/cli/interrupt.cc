#include "cli/interrupt.h"

#include <atomic>

#include "upwell/error.h"

namespace upwell::cli {
namespace {

std::atomic<Connection*> current_connection = nullptr;
std::atomic<bool> was_interrupted = false;

void OnInterrupt(int /*signal*/) {
  was_interrupted = true;
  if (Connection* connection = current_connection) connection->Interrupt();
}

}  // namespace

InterruptScope::InterruptScope(Connection& connection)
    : outer_connection_(current_connection.exchange(&connection)) {
  was_interrupted = false;
  struct sigaction action{};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &outer_action_);
}

InterruptScope::~InterruptScope() {
  sigaction(SIGINT, &outer_action_, nullptr);
  current_connection = outer_connection_;
}

bool WasInterrupted() { return was_interrupted; }

void ThrowIfInterrupted() {
  if (was_interrupted) throw InterruptedError("Interrupted");
}

}  // namespace upwell::cli
