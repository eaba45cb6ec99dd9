#pragma once

#include <cstdint>

namespace upwell {

// Anything with a name in the catalog. A table keeps its id through renames and replacement.
enum class ObjectId : int64_t {};
// A column, through renames. Never reused within a table.
enum class FieldId : uint32_t {};
// A data file. It also identifies the fragment or overlay that the file belongs to.
enum class FileId : int64_t {};
enum class JobId : int64_t {};
// One open database, as the holder of leases.
enum class OwnerId : int64_t {};
// A table's own count of commits, from 1.
enum class TableVersion : int64_t {};
// The order of all commits in a database.
enum class Sequence : int64_t {};

using RowId = uint64_t;

template <typename Id>
constexpr int64_t Number(Id id) {
  return static_cast<int64_t>(id);
}

template <typename Id>
constexpr Id Next(Id id) {
  return static_cast<Id>(Number(id) + 1);
}

// Positive and below 2^61. Drawn from the kernel each time, so a forked child repeats none.
int64_t RandomNumber();

template <typename Id>
Id RandomId() {
  return static_cast<Id>(RandomNumber());
}

}  // namespace upwell
