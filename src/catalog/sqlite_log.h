#pragma once

#include <sqlite3.h>

namespace upwell {

// To be reserved after the part of a file object that the usual layer uses.
inline constexpr int kSqliteLogStateBytes = 8;

// SQLite checks the frames of its write-ahead log only when it recovers them. This has an open log
// check each page that is read, so damage is neither returned nor copied by a checkpoint.
void CheckReadsOfLog(sqlite3_file& log, const sqlite3_vfs& usual);

}  // namespace upwell
