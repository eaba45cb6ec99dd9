#include "sweep/disk.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "support/files.h"

namespace upwell::test {
namespace {

namespace fs = std::filesystem;

// NOLINTBEGIN(*-non-const-global-variables): the C library's functions have nowhere else to look.
std::mutex mutex;
std::atomic<Disk*> watching = nullptr;
thread_local bool is_inside = false;
// NOLINTEND(*-non-const-global-variables)

// Lets this thread use files unseen.
struct Inside {
  Inside() : was_inside(std::exchange(is_inside, true)) {}
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { is_inside = was_inside; }
  bool was_inside;
};

}  // namespace

Image ReadImage(const fs::path& root) {
  Inside inside;
  Image image;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    // Closing a file drops the process's locks on it, and these two hold nothing that lasts.
    if (entry.path().filename() == "locks" || entry.path().extension() == ".sqlite-shm") continue;
    image[entry.path().lexically_relative(root)] =
        entry.is_directory() ? std::nullopt : std::optional(ReadFile(entry.path()));
  }
  return image;
}

void WriteImage(const fs::path& root, const Image& image) {
  fs::remove_all(root);
  fs::create_directory(root);
  for (const auto& [path, bytes] : image) {
    if (bytes) {
      WriteFile(root / path, *bytes);
    } else {
      fs::create_directory(root / path);
    }
  }
}

Disk::Disk(fs::path root, Faults faults) : root_(std::move(root)), faults_(std::move(faults)) {
  Sync(root_);
  for (const auto& entry : ReadImage(root_)) Sync(root_ / entry.first);
  watching = this;
}

Disk::~Disk() {
  std::scoped_lock lock(mutex);
  watching = nullptr;
}

void Disk::Sync(const fs::path& path) {
  if (!fs::is_directory(path)) {
    synced_bytes_[path] = ReadFile(path);
    return;
  }
  std::map<fs::path, bool>& entries = synced_entries_[path] = {};
  for (const fs::directory_entry& entry : fs::directory_iterator(path))
    entries[entry.path()] = entry.is_directory();
}

Image Disk::Durable() const {
  Image image;
  for (const auto& [folder, entries] : synced_entries_) {
    // A parent comes before its children.
    if (folder != root_ && !image.contains(folder.lexically_relative(root_))) continue;
    for (const auto& [path, is_folder] : entries) {
      auto bytes = synced_bytes_.find(path);
      image[path.lexically_relative(root_)] =
          is_folder ? std::nullopt
                    : std::optional(bytes == synced_bytes_.end() ? "" : bytes->second);
    }
  }
  return image;
}

int Disk::Enter(Call call, const char* path) {
  if (is_inside || watching == nullptr) return 0;
  Inside inside;
  std::scoped_lock lock(mutex);
  Disk* disk = watching;
  if (disk == nullptr || !std::string_view(path).starts_with(disk->root_.native())) return 0;
  int error = disk->faults_(call, disk->calls_++);
  if (error == 0 && call == Call::kSync) disk->Sync(path);
  return error;
}

int Disk::Enter(Call call, int descriptor) {
  if (is_inside || watching == nullptr) return 0;
  std::error_code is_closed;
  return Enter(call,
               fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), is_closed).c_str());
}

}  // namespace upwell::test
