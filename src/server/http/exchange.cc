#include "server/http/exchange.h"

#include <httplib.h>

#include "server/http/guard.h"
#include "server/log.h"

namespace upwell::server::http {
namespace {

constexpr size_t kMaxBodyBytes = 8 * 1024;
// Less than httplib's longest line, past which it hangs up without a word.
constexpr size_t kMaxRequestBytes = 24 * 1024;

// A channel as httplib reads it. Past a limit, reading throws a Refusal.
class RequestStream : public httplib::Stream {
 public:
  RequestStream(Channel& channel, double timeout_seconds)
      : channel_(channel), timeout_seconds_(timeout_seconds) {}

  ssize_t read(char* bytes, size_t size) override {
    if (has_written_) return -1;  // httplib would wait for the rest of what it has refused.
    if (bytes_read_ >= kMaxRequestBytes) throw Refusal(431, "A request may have at most 24 KiB.");
    const size_t count = channel_.Read(bytes, size);
    if (count == 0 && channel_.IsOverdue()) {
      throw Refusal(408, "The request did not arrive within --http-timeout-seconds.");
    }
    bytes_read_ += count;
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, size_t size) override {
    has_written_ = true;
    channel_.set_deadline(After(timeout_seconds_));
    return channel_.Write({bytes, size}) ? static_cast<ssize_t>(size) : -1;
  }
  // A browser opens spare connections, and would take a refusal on one for its next answer.
  bool awaits_answer() const { return bytes_read_ > 0 && !has_written_; }

  bool is_readable() const override { return true; }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return channel_.socket(); }
  time_t duration() const override { return 0; }

 private:
  Channel& channel_;
  double timeout_seconds_;
  size_t bytes_read_ = 0;
  bool has_written_ = false;
};

void Fill(httplib::Response& out, const Response& response) {
  out.status = response.status;
  out.set_content(response.body, response.content_type);
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
}

Response ResponseTo(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    return ErrorResponse(refusal.status(), refusal.what());
  } catch (const std::exception& other) {
    Log(Level::kError, "http_request_failed", {{"exception", std::string(typeid(other).name())}});
    return ErrorResponse(500, "The server could not answer.");
  }
}

// httplib parses and formats. Its own listener is not used, since that limits the wait for each
// byte and not for a request, and turns clients away without a word.
class Protocol : httplib::Server {
 public:
  explicit Protocol(const Handler& answer) {
    const auto headers = SecurityHeaders();
    set_default_headers({headers.begin(), headers.end()});
    set_payload_max_length(kMaxBodyBytes);
    Post("/api/:name", answer);
    set_pre_routing_handler([answer](const httplib::Request& in, httplib::Response& out) {
      if (in.get_header_value_u64("Content-Length") > kMaxBodyBytes) {
        throw Refusal(413, "A request's body may have at most 8 KiB.");
      }
      if (in.method == "POST" && !in.has_header("Content-Length")) {
        throw Refusal(411, "Give a Content-Length.");
      }
      if (in.method == "POST") return HandlerResponse::Unhandled;  // Its body is yet to be read.
      if (in.method != "GET" && in.method != "HEAD") throw Refusal(405, "Use GET or POST.");
      answer(in, out);
      return HandlerResponse::Handled;
    });
    set_exception_handler([](const auto&, httplib::Response& out, const std::exception_ptr& error) {
      Fill(out, ResponseTo(error));
    });
    set_error_handler([](const httplib::Request&, httplib::Response& out) {
      if (out.body.empty())
        Fill(out, ErrorResponse(out.status, httplib::status_message(out.status)));
    });
  }

  void Run(RequestStream& stream) {
    bool is_closed = false;
    process_request(stream, "", 0, "", 0, /*close_connection=*/true, is_closed,
                    [](httplib::Request& request) {
                      // There is one answer, and it is whole.
                      request.headers.erase("Expect");
                      request.ranges.clear();
                    });
  }
};

}  // namespace

void Exchange(Channel& channel, Request request, double timeout_seconds, const Handler& handler) {
  channel.set_deadline(After(timeout_seconds));
  RequestStream stream(channel, timeout_seconds);
  Protocol protocol([&](const httplib::Request& in, httplib::Response& out) {
    request.method = in.method == "POST" ? "POST" : "GET";
    request.path = in.path;
    request.body = in.body;
    request.header = [&](const std::string& name) { return in.get_header_value(name); };
    request.parameter = [&](const std::string& name) { return in.get_param_value(name); };
    request.is_overdue = [&] { return channel.IsOverdue(); };
    channel.set_deadline(After(timeout_seconds));
    Fill(out, handler(request));
  });
  try {
    protocol.Run(stream);
  } catch (const std::exception&) {
    if (stream.awaits_answer()) AnswerAtOnce(channel, ResponseTo(std::current_exception()));
  }
}

void AnswerAtOnce(Channel& channel, const Response& response) {
  channel.set_deadline(After(1));
  channel.Write("HTTP/1.1 " + std::to_string(response.status) + " " +
                httplib::status_message(response.status) +
                "\r\nConnection: close\r\nContent-Type: " + response.content_type +
                "\r\nContent-Length: " + std::to_string(response.body.size()) + "\r\n\r\n" +
                response.body);
}

}  // namespace upwell::server::http
