#pragma once

#include "sql/duckdb.h"
#include "storage/storage_uri.h"

namespace upwell::sql {

// Lets queries read and write s3:// paths. They reach S3 as the database's own `storage` does, if
// it is there.
void RegisterS3Files(dd::DatabaseInstance& instance, const StorageUri& storage);

}  // namespace upwell::sql
