#include "catalog/sqlite_log.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "catalog/sqlite_vfs.h"

namespace upwell {
namespace {

constexpr int kLogHeaderBytes = 32;
constexpr sqlite3_int64 kNothing = INT64_MAX;

// Two sums that run on from each frame to the next. The log's header ends with their start.
using Sums = std::array<uint32_t, 2>;

// Its numbers are big-endian.
struct FrameHeader {
  std::array<uint32_t, 2> page_and_commit;  // The second is zero but in a commit's last frame.
  std::array<uint32_t, 2> salts;
  Sums sums;
};
constexpr int kFrameHeaderBytes = sizeof(FrameHeader);

// NOLINTBEGIN(*-non-const-global-variables): SQLite's callbacks are given nothing else.
const sqlite3_io_methods* usual_methods = nullptr;
int usual_bytes = 0;
// NOLINTEND(*-non-const-global-variables)

// Where this connection's own frames start. Their sums are right only once it commits.
sqlite3_int64& UncommittedFrom(sqlite3_file* log) {
  static_assert(sizeof(sqlite3_int64) == kSqliteLogStateBytes);
  return *reinterpret_cast<sqlite3_int64*>(reinterpret_cast<char*>(log) + usual_bytes);
}

void AddTo(Sums& sums, std::span<const uint32_t> words) {
  for (size_t i = 0; i < words.size(); i += 2) {
    sums[0] += words[i] + sums[1];
    sums[1] += words[i + 1] + sums[0];
  }
}

int Read(sqlite3_file* log, void* bytes, int size, sqlite3_int64 offset) {
  int code = usual_methods->xRead(log, bytes, size, offset);
  if (size != kSqlitePageBytes || offset > UncommittedFrom(log)) return code;
  sqlite3_int64 frame = offset - kFrameHeaderBytes;
  sqlite3_int64 earlier_header_end = frame == kLogHeaderBytes ? frame : frame - kSqlitePageBytes;
  FrameHeader header{};
  Sums sums{};
  constexpr int kSumsBytes = sizeof sums;
  if (code == SQLITE_OK) code = usual_methods->xRead(log, &header, kFrameHeaderBytes, frame);
  if (code == SQLITE_OK)
    code = usual_methods->xRead(log, &sums, kSumsBytes, earlier_header_end - kSumsBytes);
  if (code != SQLITE_OK) return code == SQLITE_IOERR_SHORT_READ ? SQLITE_IOERR_DATA : code;
  sums = {be32toh(sums[0]), be32toh(sums[1])};
  AddTo(sums, header.page_and_commit);
  AddTo(sums, {static_cast<const uint32_t*>(bytes), kSqlitePageBytes / sizeof(uint32_t)});
  return header.sums == Sums{htobe32(sums[0]), htobe32(sums[1])} ? SQLITE_OK : SQLITE_IOERR_DATA;
}

int Write(sqlite3_file* log, const void* bytes, int size, sqlite3_int64 offset) {
  if (size == kFrameHeaderBytes) {
    bool commits = static_cast<const FrameHeader*>(bytes)->page_and_commit[1] != 0;
    UncommittedFrom(log) = commits ? kNothing : std::min(UncommittedFrom(log), offset);
  }
  return usual_methods->xWrite(log, bytes, size, offset);
}

}  // namespace

void CheckReadsOfLog(sqlite3_file& log, const sqlite3_vfs& usual) {
  static const sqlite3_io_methods kChecked = [&] {
    usual_bytes = usual.szOsFile;
    sqlite3_io_methods methods = *(usual_methods = log.pMethods);
    methods.xRead = Read;
    methods.xWrite = Write;
    return methods;
  }();
  log.pMethods = &kChecked;
  UncommittedFrom(&log) = kNothing;
}

}  // namespace upwell
