#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "sql/engine.h"

namespace upwell::sql {

// An empty database in a temporary directory, over the data files of another. It gives a worker
// DuckDB and the readers and writers, with no connection to the real catalog. It runs no jobs.
class ScratchDatabase {
 public:
  // Of `options`, it takes those for Python.
  ScratchDatabase(const std::string& storage, Options options);
  ScratchDatabase(const ScratchDatabase&) = delete;
  ScratchDatabase& operator=(const ScratchDatabase&) = delete;
  ~ScratchDatabase();

  Engine& engine() const { return *engine_; }
  // Makes the collections in which the computation's names resolve.
  void MakeCollectionsFor(const Computation& computation) const;
  // One thread can go on reading after this, and a process that is killed then leaves nothing.
  void RemoveDirectory() const;

 private:
  std::filesystem::path directory_;
  std::shared_ptr<Engine> engine_;
};

}  // namespace upwell::sql
