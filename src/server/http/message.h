#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

namespace upwell::server::http {

struct Request {
  std::string method;  // GET, also for HEAD, or POST.
  std::string path;
  std::string body;
  std::string peer;
  int local_port = 0;
  // These two give empty text for what is absent.
  std::function<std::string(const std::string& name)> header;
  std::function<std::string(const std::string& name)> parameter;
  // Whether it has had its time, or the server is stopping.
  std::function<bool()> is_overdue;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body = "{}";
  std::map<std::string, std::string> headers;
};

// Thrown to answer with this status and message.
class Refusal : public std::runtime_error {
 public:
  Refusal(int status, const std::string& message) : std::runtime_error(message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

Response ErrorResponse(int status, const std::string& message);

}  // namespace upwell::server::http
