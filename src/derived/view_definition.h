#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/transaction.h"

namespace upwell {

// A table or materialized view that a view reads, as it was named when the view was defined. The
// query is always bound against these names, so `*` keeps its meaning and renames do not matter.
struct ViewSource {
  ObjectId table{};
  ObjectName name;
  std::vector<NamedField> columns;
  std::vector<FieldId> read;

  bool Reads(FieldId field) const { return std::ranges::count(read, field) > 0; }
  static auto Members(auto& self) {
    return std::tie(self.table, self.name, self.columns, self.read);
  }
};

struct ViewDefinition {
  // Changes whenever the query's meaning may have, as when a plain view under it is replaced.
  int64_t id = 0;
  std::string query;
  SqlContext context;
  std::vector<ViewSource> sources;
  std::vector<ObjectId> uses;  // Plain views, functions, macros and types.
  // Set if unchanged sources say nothing about it, to what it reads: the time, randomness or files.
  std::string volatility;

  static ViewDefinition Of(const Object& view) {
    return FromBytes<ViewDefinition>(view.definition);
  }
  const ViewSource* FindSource(ObjectId table) const;
  bool DependsOn(ObjectId object) const;

  static auto Members(auto& self) {
    return std::tie(self.id, self.query, self.context, self.sources, self.uses, self.volatility);
  }
};

// The materialized views that use the object directly, or that read that field of it.
std::vector<ObjectPtr> ViewsUsing(const ObjectSet& objects, ObjectId object,
                                  std::optional<FieldId> field = {});
// Throws, naming the views, if any uses it now or comes to by the time of the commit.
void RequireUnused(Transaction& transaction, const Object& object, const Field* field = nullptr);
// Throws if the view would read itself, and makes the commit fail if a source changes shape.
void RequireSoundSources(Transaction& transaction, const Object& view);

// The versions of its sources that the transaction sees.
ViewSources CurrentSources(Transaction& transaction, const ViewDefinition& definition);
// Whether a source's data or the definition has changed since the view's last refresh.
bool IsBehind(Transaction& transaction, const Object& view, const ViewDefinition& definition);

}  // namespace upwell
