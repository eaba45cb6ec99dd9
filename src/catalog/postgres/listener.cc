#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/text.h"
#include "catalog/postgres/backend.h"
#include "catalog/postgres/link.h"

namespace upwell::postgres_catalog {
namespace {

constexpr int kRetryMilliseconds = 200;
constexpr int kForever = -1;

class Listener {
 public:
  Listener(std::shared_ptr<Server> server, std::function<void()> on_change)
      : server_(std::move(server)), on_change_(std::move(on_change)) {
    if (stop_ < 0) throw StorageError("Could not listen to the catalog: too many open files.");
    thread_ = std::thread(&Listener::Run, this);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() {
    eventfd_write(stop_, 1);
    thread_.join();
    close(stop_);
  }

 private:
  void Run() {
    do {
      try {
        link_.Open();
        link_.RunScript("LISTEN " + Quote(server_->schema(), '"'));
        link_.TakeNotifications();
        on_change_();  // For what happened while nobody listened.
        while (Await(link_.socket(), kForever)) {
          if (link_.TakeNotifications()) on_change_();
        }
      } catch (const std::exception&) {
        continue;  // Schedulers still poll, more slowly.
      }
    } while (Await(-1, kRetryMilliseconds));
  }

  // False if it is time to stop.
  bool Await(int socket, int milliseconds) const {
    std::array<pollfd, 2> watched = {{{stop_, POLLIN}, {socket, POLLIN}}};
    poll(watched.data(), watched.size(), milliseconds);
    return watched[0].revents == 0;
  }

  std::shared_ptr<Server> server_;
  std::function<void()> on_change_;
  Link link_{server_};
  int stop_ = eventfd(0, EFD_CLOEXEC);
  std::thread thread_;
};

}  // namespace

std::shared_ptr<void> Listen(std::shared_ptr<Server> server, std::function<void()> on_change) {
  return std::make_shared<Listener>(std::move(server), std::move(on_change));
}

}  // namespace upwell::postgres_catalog
