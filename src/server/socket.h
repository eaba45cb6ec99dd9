#pragma once

#include <unistd.h>

#include <chrono>
#include <string>
#include <utility>

namespace upwell::server {

using Deadline = std::chrono::steady_clock::time_point;
Deadline After(double seconds);

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

// `host` is a numeric address. Throws upwell::Error.
Descriptor Listen(const std::string& host, int port);
int PortOf(const Descriptor& socket);
// Gives a socket that never blocks, or an invalid one with errno set.
Descriptor Accept(const Descriptor& listening);
std::string PeerAddressOf(const Descriptor& socket);

}  // namespace upwell::server
