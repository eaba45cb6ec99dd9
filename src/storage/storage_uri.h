#pragma once

#include <map>
#include <memory>
#include <string>

#include "storage/file_system.h"

namespace upwell {

// A directory, or a prefix in an S3 bucket, in one form however it was spelled.
struct StorageUri {
  // A path, file://…, or s3://[key:secret@]bucket/prefix[?parameters]. Errors never quote it.
  static StorageUri Parse(const std::string& text);

  bool is_s3() const { return !bucket.empty(); }
  // The place alone.
  std::string Name() const;
  // With the parameters, and without the keys. Parse reads it.
  std::string ToString() const;

  StorageUri Child(const std::string& name) const;
  StorageUri Parent() const;

  std::string bucket;
  std::string path;  // Empty, or "/a/b".
  std::map<std::string, std::string> parameters;
  // Percent-encoded. Empty means the standard AWS credential chain.
  std::string keys;
};

std::shared_ptr<FileSystem> OpenStorage(const StorageUri& uri);

}  // namespace upwell
