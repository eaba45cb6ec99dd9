#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "upwell/clock.h"

namespace upwell {

class FileSystem;

struct Options {
  // Run due refreshes and maintenance on a background thread while the database is open.
  bool scheduler = true;
  bool read_only = false;
  bool create_if_missing = true;
  // Where a new database keeps its data files: s3://bucket/prefix, or a directory. It is recorded
  // in the catalog, without any keys. Empty means inside the database's directory.
  std::string storage;
  // Overrides stored settings, for this Database alone.
  std::map<std::string, std::string> settings;
  // Runs Python functions. Empty means $UPWELL_PYTHON_EXECUTABLE, or else python3.
  std::string python_executable;
  // Folders that those workers search for modules, after their own.
  std::vector<std::string> python_path;
  // Gives the arguments for ray.init(), as a JSON object, whenever a job needs Ray. It is called on
  // any thread. Without it, Ray finds its cluster as it usually does.
  std::function<std::string()> ray_arguments;
  // Null means the real one.
  std::shared_ptr<Clock> clock;
  std::shared_ptr<FileSystem> file_system;
};

// A database's directory or URL without any password, for showing.
std::string ShownLocation(const std::string& location);

struct SessionOptions {
  // The session has this user's rights. The caller has made sure who it is.
  std::string user;
  // Follow PostgreSQL where its clients rely on it. After an error in a transaction, only ending it
  // works. A needless BEGIN, COMMIT or ROLLBACK gives just a notice.
  bool postgres = false;
};

}  // namespace upwell
