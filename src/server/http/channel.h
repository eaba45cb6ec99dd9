#pragma once

#include <openssl/types.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "server/socket.h"

namespace upwell::server::http {

// One client's connection. Its deadline covers many calls, so a client cannot
// hold it open by sending a byte now and then.
class Channel {
 public:
  // `tls` may be null. All waiting ends once `stop` is readable.
  Channel(const Descriptor& socket, SSL_CTX* tls, const Descriptor& stop);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int socket() const { return socket_; }
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  bool IsOverdue() const;

  // Returns the count of bytes read, which is zero at the end, on failure, or when it is overdue.
  size_t Read(char* bytes, size_t size);
  bool Write(std::string_view bytes);

 private:
  bool WaitToRetry() const;
  bool Wait(short events) const;

  int socket_;
  int stop_;
  std::unique_ptr<BIO, void (*)(BIO*)> chain_;
  Deadline deadline_;
};

}  // namespace upwell::server::http
