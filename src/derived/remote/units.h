#pragma once

// What passes between the process that runs a refresh and the workers of a cluster.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "derived/evaluator.h"

namespace upwell {

// Where workers find the data files. It holds no secret.
std::string StorageOf(const Store& store);

// What a worker is for: one computed column.
struct Assignment {
  std::string storage;
  ObjectId table{};
  SchemaPtr schema;  // The involved fields alone.
  FieldId field{};

  static Assignment For(const Store& store, const Snapshot& table, const Field& field);
  static auto Members(auto& self) {
    return std::tie(self.storage, self.table, self.schema, self.field);
  }
};

// Positions of one fragment, for which a worker writes one overlay.
struct Unit {
  // As much of it as reading those positions takes.
  FragmentPtr fragment;
  Bitmap positions;
  // Write the outputs as they are, so as to merge small overlays, and compute nothing.
  bool only_copies = false;
  // What the coordinator has pinned, which keeps VACUUM off the inputs and the new file.
  Sequence pinned{};
  std::optional<int64_t> row_timeout_micros;

  static auto Members(auto& self) {
    return std::tie(self.fragment, self.positions, self.only_copies, self.pinned,
                    self.row_timeout_micros);
  }
};

// A copy that reads the same in those positions of those fields, and is smaller to send.
FragmentPtr Excerpt(const Fragment& fragment, const Bitmap& positions, const Fields& fields);
// A copy without the code that computes it, which reading does not need.
Field ForReading(Field field);

// With neither part, it only asks whether the worker is there.
struct UnitRequest {
  std::optional<std::string> assignment;  // In a worker's first request.
  std::optional<Unit> unit;
  static auto Members(auto& self) { return std::tie(self.assignment, self.unit); }
};

// An error for which no row is to blame.
struct Fault {
  ErrorKind kind{};
  std::string message;
  std::string sqlstate;
  static auto Members(auto& self) { return std::tie(self.kind, self.message, self.sqlstate); }
};

struct UnitReply {
  std::optional<Fault> fault;
  // Its file is durable. Missing if every row has a failed input.
  std::optional<Overlay> overlay;
  std::map<FieldId, Bitmap> unchanged;
  Failures failures;
  int64_t rows_evaluated = 0;
  int64_t evaluations_failed = 0;
  // How many rows the worker would like next.
  uint32_t batch_rows = 1;

  static auto Members(auto& self) {
    return std::tie(self.fault, self.overlay, self.unchanged, self.failures, self.rows_evaluated,
                    self.evaluations_failed, self.batch_rows);
  }
};

// Two releases may lay records out differently, so what is sent starts with the sender's.
std::string WithRelease(const std::string& bytes);
// Throws if it came from another release.
std::string_view WithoutRelease(std::string_view bytes);

}  // namespace upwell
