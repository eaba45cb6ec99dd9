#pragma once

#include <memory>

#include "storage/file_system.h"
#include "storage/storage_uri.h"

namespace arrow::fs {
class FileSystem;
}

namespace upwell {

// Arrow's client for the URI's bucket, whose paths are "bucket/key". Its library is loaded at the
// first call.
std::shared_ptr<arrow::fs::FileSystem> ConnectToS3(const StorageUri& uri);

std::shared_ptr<FileSystem> S3FileSystem(const StorageUri& root);

}  // namespace upwell
