#include "blocking.h"

#include <nanobind/nanobind.h>

#include <exception>

#include "upwell/error.h"

namespace nb = nanobind;

namespace upwell::python {
namespace {

thread_local bool is_in_signal_handler = false;
thread_local std::exception_ptr raised_by_signal_handler;

bool RunSignalHandlers() {
  if (raised_by_signal_handler) return false;
  const nb::gil_scoped_acquire acquired;
  is_in_signal_handler = true;
  if (PyErr_CheckSignals() != 0) {
    raised_by_signal_handler = std::make_exception_ptr(nb::python_error());
  }
  is_in_signal_handler = false;
  return !raised_by_signal_handler;
}

}  // namespace

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // At exit Python ends a daemon thread by unwinding it, which a destructor would turn into an
    // abort. The thread waits here for the process to end instead.
    while (true) pause();
  }
}

ProgressHandler SignalChecker() {
  // Python runs signal handlers on this thread alone, so the others need not wait for the GIL.
  const auto main_thread =
      nb::cast<uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  return [main_thread](const Progress&) {
    return PyThread_get_thread_ident() != main_thread || RunSignalHandlers();
  };
}

void RunBlocking(const std::function<void()>& call) {
  if (is_in_signal_handler) {
    throw InvalidStatementError(
        "A signal handler cannot use Upwell while the statement that it interrupted is running. "
        "Raise an exception from the handler instead, which stops the statement.");
  }
  std::exception_ptr failure;
  {
    const WithoutGil released;
    try {
      call();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (raised_by_signal_handler) failure = std::exchange(raised_by_signal_handler, nullptr);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace upwell::python
