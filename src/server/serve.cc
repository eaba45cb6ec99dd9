#include "server/serve.h"

#include <semaphore.h>

#include <csignal>
#include <optional>
#include <string>
#include <utility>

#include "server/address.h"
#include "server/admin.h"
#include "server/http/listener.h"
#include "server/http/site.h"
#include "server/log.h"
#include "server/postgres/listener.h"
#include "server/tls.h"
#include "upwell/upwell.h"

namespace upwell::server {
namespace {

sem_t stop_requests;

// Sending the signal again ends the process at once.
void CatchStopSignals() {
  sem_init(&stop_requests, 0, 0);
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { sem_post(&stop_requests); };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void WaitForStopSignal() {
  while (sem_wait(&stop_requests) != 0) {
  }
}

std::string ConsoleUrl(const Config& config, int port) {
  const bool is_ipv6 = config.host.find(':') != std::string::npos;
  return (config.has_tls() ? "https://" : "http://") +
         (is_ipv6 ? "[" + config.host + "]" : config.host) + ":" + std::to_string(port) + "/";
}

}  // namespace

void Serve(const std::filesystem::path& location, Options options, Config config) {
  if (config.tls_certificate.empty() != config.tls_key.empty()) {
    throw InvalidStatementError("TLS needs both --tls-certificate and --tls-key.");
  }
  const Address address = Resolve(config.host);
  if (!address.is_loopback && !config.has_tls()) {
    throw PermissionDeniedError("Refusing to listen on " + config.host +
                                " without TLS, since it is not a loopback address. Give "
                                "--tls-certificate and --tls-key.");
  }
  config.http_names.push_back(std::exchange(config.host, address.numeric));
  const TlsContext tls = MakeTlsContext(config);
  const std::optional<std::string> admin_password = TakeAdminPassword();
  CatchStopSignals();

  options.scheduler = true;
  options.settings.try_emplace("functions.run_stored", "true");
  Database database(location, options);
  {
    const postgres::Listener sql(database, config, tls.get());
    http::Site site(database, config, tls.get(), [&] { return sql.connection_count(); });
    const http::Listener web(config, tls.get(),
                             [&](const http::Request& request) { return site.Answer(request); });
    // Only now, so that a start that fails does not use up the one showing of the password.
    SetUpAdmin(database, admin_password);
    Log(Level::kInfo, "listening",
        {{"version", std::string(Version())},
         {"directory", ShownLocation(location)},
         {"created", database.was_created()},
         {"host", config.host},
         {"port", int64_t{sql.port()}},
         {"http_port", int64_t{web.port()}},
         {"tls", config.has_tls()},
         {"console", ConsoleUrl(config, web.port())}});
    WaitForStopSignal();
    Log(Level::kInfo, "stopping");
  }
  database.Close();
  Log(Level::kInfo, "stopped");
}

}  // namespace upwell::server
