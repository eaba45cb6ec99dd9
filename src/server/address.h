#pragma once

#include <string>

namespace upwell::server {

struct Address {
  std::string numeric;
  bool is_loopback = false;
};

// One of the host's addresses, IPv4 if it has any. Throws upwell::Error if it has none.
Address Resolve(const std::string& host);
bool IsNumericAddress(const std::string& host);

}  // namespace upwell::server
