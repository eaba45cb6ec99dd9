#pragma once

namespace upwell {

inline constexpr int kSqlitePageBytes = 4096;
// To be reserved at the end of each page.
inline constexpr int kSqliteChecksumBytes = 8;

// The name of SQLite's usual file layer, changed in two ways. Each page that is read, from the file
// or from its log, is checked, and a wrong one gives SQLITE_IOERR_DATA. A forked child takes locks
// of its own.
const char* SqliteVfs();

}  // namespace upwell
