#pragma once

#include <Python.h>
#include <unistd.h>

#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "upwell/connection.h"
#include "upwell/error.h"

// The engine takes the GIL while it holds its own locks, to check for signals and to read Python's
// data. So no thread may enter the engine while it holds the GIL, not even through a destructor.
namespace upwell::python {

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

// Makes a handler that runs Python's signal handlers, and stops the statement if one raises.
ProgressHandler SignalChecker();

// Runs `call` without the GIL. What a signal handler raised meanwhile replaces its outcome.
void RunBlocking(const std::function<void()>& call);

template <typename Call>
auto Blocking(const Call& call) {
  if constexpr (std::is_void_v<std::invoke_result_t<Call>>) {
    RunBlocking(call);
  } else {
    std::optional<std::invoke_result_t<Call>> result;
    RunBlocking([&] { result.emplace(call()); });
    return std::move(*result);
  }
}

// Owns one of the engine's objects for Python. Must be destroyed with the GIL held.
template <typename T>
class Owned {
 public:
  template <typename... Arguments>
  explicit Owned(std::in_place_t, Arguments&&... arguments)
      : object_(std::make_unique<T>(std::forward<Arguments>(arguments)...)) {}
  Owned(Owned&&) noexcept = default;

  ~Owned() {
    if (!object_) return;
    if (IsInherited()) {
      // A forked child has none of the threads that the destructor would wait for.
      std::ignore = object_.release();
      return;
    }
    const WithoutGil released;
    object_.reset();
  }

  bool IsInherited() const { return process_ != getpid(); }
  T& operator*() const { return *operator->(); }
  T* operator->() const {
    if (IsInherited())
      throw InvalidStatementError(
          "This belongs to the process from before the fork. Call upwell.connect() again in the "
          "child.");
    return object_.get();
  }

 private:
  std::unique_ptr<T> object_;
  pid_t process_ = getpid();
};

}  // namespace upwell::python
