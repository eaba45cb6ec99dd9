#pragma once

// What UPDATE, DELETE and MERGE do with rows. Each is a list of arms; the first two have one.

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "sql/catalog/table_entry.h"
#include "sql/convert/column_builder.h"
#include "table/address_set.h"
#include "table/updater.h"

namespace upwell::sql {

struct Arm {
  dd::MergeActionType action = dd::MergeActionType::MERGE_DO_NOTHING;
  dd::MergeActionCondition when = dd::MergeActionCondition::WHEN_MATCHED;
  ExpressionPtr condition;
  // The values of `fields`, or the message of an ERROR arm.
  Expressions values;
  Fields fields;
  UpdateMode mode = UpdateMode::kCells;
};

struct RowChangePlan {
  std::string statement;
  Operation operation{};
  ObjectPtr table;
  SchemaPtr schema;  // Which the arms' fields point into.
  std::vector<Arm> arms;
};

// The part that all threads share.
class RowChanges {
 public:
  RowChanges(Client& client, const RowChangePlan& plan);

  // Thread-safe.
  void Add(size_t arm, std::span<const Address> addresses, Batch values);
  // Applies it all to the transaction, and returns the number of rows changed.
  int64_t Finish();

 private:
  [[noreturn]] void RefuseRepeat(Address address) const;

  Client& client_;
  const RowChangePlan& plan_;
  SnapshotPtr snapshot_;
  AddressSet acted_on_;
  AddressSet deleted_;
  std::vector<std::unique_ptr<Updater>> updaters_;  // By arm.
  std::mutex inserted_mutex_;
  FragmentWriter inserted_;
  int64_t inserted_count_ = 0;
};

// Evaluates one arm on one thread, and hands its rows on in batches.
class ArmBuffer {
 public:
  ArmBuffer(dd::ClientContext& context, RowChanges& changes, const Arm& arm, size_t index);

  void Add(dd::DataChunk& rows, const dd::Vector& addresses);
  void Flush();

 private:
  RowChanges& changes_;
  const Arm& arm_;
  size_t index_;
  dd::ExpressionExecutor executor_;
  dd::DataChunk values_;
  BatchBuilder batch_;
  std::vector<Address> addresses_;
};

}  // namespace upwell::sql
