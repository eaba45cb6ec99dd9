#pragma once

#include <optional>

#include "server/config.h"
#include "server/postgres/activity.h"
#include "server/postgres/backend.h"
#include "server/postgres/channel.h"

namespace upwell::server::postgres {

// Answers the requests of one client that has logged in.
class Session {
 public:
  Session(Channel& channel, Backend& backend, Activity& activity, const Config& config);

  // Returns when the client says goodbye. Throws Refusal or Disconnected otherwise.
  void Serve();

 private:
  const Request& Peek();
  Request Next();
  void Flush();
  // Runs `work` so that it can be interrupted. If it fails, tells the client and returns false.
  template <typename Work>
  bool Attempt(const Work& work);

  void Handle(const request::Query& query);
  void Handle(const request::Parse& parse);
  void Handle(const request::Bind& bind);
  void Handle(const request::Describe& describe);
  void Handle(const request::Close& close);
  void Handle(const request::Execute& execute);
  void Handle(request::Flush flush);
  void Handle(request::Sync sync);
  void Handle(request::FunctionCall call);
  void Handle(request::Terminate /*goodbye*/) {}

  // After a failure here, requests are ignored until the next Sync.
  template <typename Work>
  void Extended(const Work& work);
  void Run(const std::string& portal_name, int64_t max_rows, bool describes);
  void Describe(Portal& portal, const Fields& fields);
  // Returns the command tag, or nothing if `max_rows` was reached first.
  std::optional<std::string> SendRows(Portal& portal, int64_t max_rows);
  void Complete(const std::string& tag);

  Channel& channel_;
  std::string& out_;
  Backend& backend_;
  Activity& activity_;
  const Config& config_;
  std::optional<Request> peeked_;
  bool is_skipping_ = false;
  bool awaits_sync_ = false;
};

}  // namespace upwell::server::postgres
