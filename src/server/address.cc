#include "server/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <memory>

#include "upwell/error.h"

namespace upwell::server {

Address Resolve(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found)) {
    throw InvalidStatementError("Could not find the host \"" + host + "\": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  while (found->ai_family != AF_INET && found->ai_next) found = found->ai_next;

  std::array<char, NI_MAXHOST> text{};
  getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
              NI_NUMERICHOST);
  const std::string numeric = text.data();
  return {numeric, numeric.starts_with("127.") || numeric == "::1"};
}

bool IsNumericAddress(const std::string& host) {
  in6_addr bytes{};
  return inet_pton(AF_INET, host.c_str(), &bytes) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &bytes) == 1;
}

}  // namespace upwell::server
