#pragma once

#include <map>
#include <mutex>
#include <string>

namespace upwell {

// What this process alone knows of stored functions, by their fingerprints. Thread-safe.
class LocalFunctions {
 public:
  struct Knowledge {
    bool is_registered = false;
    bool failed_to_load = false;
  };

  Knowledge Of(const std::string& fingerprint) {
    std::scoped_lock lock(mutex_);
    return known_[fingerprint];
  }
  void NoteRegistered(const std::string& fingerprint) {
    std::scoped_lock lock(mutex_);
    known_[fingerprint].is_registered = true;
  }
  void NoteLoad(const std::string& fingerprint, bool failed) {
    std::scoped_lock lock(mutex_);
    known_[fingerprint].failed_to_load = failed;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Knowledge> known_;
};

}  // namespace upwell
