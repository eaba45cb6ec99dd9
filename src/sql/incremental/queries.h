#pragma once

#include <functional>

#include "sql/incremental/relation.h"

namespace upwell::sql::incremental {

// Has DuckDB compute relations, all within one of its transactions.
class Queries {
 public:
  explicit Queries(std::shared_ptr<Client> client);
  Queries(const Queries&) = delete;
  Queries& operator=(const Queries&) = delete;
  ~Queries();

  Client& client() const { return *client_; }
  dd::ClientContext& context() const { return client_->context(); }

  // Computes the rows once, for any number of uses. They spill to disk if they must.
  RelationPtr Collect(const RelationPtr& rows, const Columns& columns);
  // No batch is empty. Collected rows come in the same batches each time, if the columns are the
  // same.
  void ForEachBatch(const RelationPtr& rows, const Columns& columns,
                    const std::function<void(Batch)>& visit);

  bool HasNull(const RelationPtr& rows, const Column& column);

  // For adding to by Append().
  RelationPtr NewCollection(const Columns& columns) const;
  static void Append(const Relation& collected, const Batch& rows);

 private:
  void Run(const Relation& rows, const Columns& columns,
           const std::function<void(dd::DataChunk&)>& visit);

  std::shared_ptr<Client> client_;
};

}  // namespace upwell::sql::incremental
