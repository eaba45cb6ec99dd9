#pragma once

#include <map>

#include "sql/incremental/queries.h"

namespace upwell::sql::incremental {

enum class Version : uint8_t { kBefore, kAfter };

// The rules for operators that keep no state. They divide a relation's rows, at either version of
// its sources, into those that are kept, which both versions share, and those that are touched.
// Every row that they give is one that the query really has at that version.
class Delta {
 public:
  explicit Delta(Queries& queries) : queries_(queries) {}

  static bool HasChanged(const Relation& relation);
  static RelationPtr At(const RelationPtr& relation, Version version);
  RelationPtr Touched(const RelationPtr& relation, Version version);
  // The touched rows of both versions, told apart by `is_new`.
  RelationPtr Signed(const RelationPtr& relation, const Column& is_new);

 private:
  // The rows of a join's left side for which the right side may have changed.
  struct Affected {
    bool is_everything = false;
    std::vector<std::pair<RelationPtr, std::vector<JoinTerm>>> keys;
  };

  RelationPtr Kept(const RelationPtr& relation);
  RelationPtr ChosenRows(const Relation& scan, Version version) const;
  RelationPtr KeptRows(const Relation& scan) const;
  const RelationPtr& AsUnion(const RelationPtr& full_join);
  const Affected& AffectedBy(const RelationPtr& join);
  void AddSubquery(const Relation& join, const RelationPtr& part, Scalars conditions,
                   Affected& affected);
  void AddKeys(const RelationPtr& right, std::vector<JoinTerm> terms, bool nulls_match_all,
               Affected& affected);

  Queries& queries_;
  std::map<RelationPtr, RelationPtr> unions_;
  std::map<RelationPtr, Affected> affected_;
};

// A rough size, from the sources alone.
struct Estimate {
  static Estimate Of(const Relation& relation);
  double touched_share() const { return std::min(1.0, touched / std::max(rows, 1.0)); }

  double rows = 1;
  double touched = 0;
  double scanned = 0;  // By the whole query.
};

}  // namespace upwell::sql::incremental
