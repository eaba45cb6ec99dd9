#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/shared_map.h"
#include "catalog/sql_connection.h"

namespace upwell {

inline constexpr const char* kDefaultWorkspace = "home";
inline constexpr const char* kDefaultCollection = "main";

// Stored by number: add new kinds at the end.
enum class ObjectKind {
  kWorkspace,
  kCollection,
  kTable,
  kMaterializedView,
  kView,
  kMacro,
  kTableMacro,
  kType,
  kSetting,
  kFunction,
  kViewState,
  kUser,
};

const char* KindName(ObjectKind kind);

// A workspace fills the first part alone, a collection the first two, and a setting or user the
// last.
struct ObjectName {
  std::string workspace;
  std::string collection;
  std::string name;

  std::string ToString() const;
  std::string ToSql() const;
  static auto Members(auto& self) { return std::tie(self.workspace, self.collection, self.name); }
};

// Equal for two objects that cannot both exist.
std::string NameKey(ObjectKind kind, const ObjectName& name);

using OptionMap = std::map<std::string, std::string>;

// All that the catalog knows of something, apart from a table's versioned contents.
struct Object {
  ObjectId id{};
  ObjectKind kind{};
  ObjectName name;
  // SQL for a view, macro or type, a ViewDefinition, a FunctionDefinition or a setting's value.
  std::string definition;
  OptionMap options;
  std::map<FieldId, OptionMap> column_options;
  std::map<std::string, TableVersion> tags;

  bool HasRows() const {
    return kind == ObjectKind::kTable || kind == ObjectKind::kMaterializedView;
  }
  static auto Members(auto& self) {
    return std::tie(self.id, self.kind, self.name, self.definition, self.options,
                    self.column_options, self.tags);
  }
};

using ObjectPtr = std::shared_ptr<const Object>;
// A null object is one that was dropped.
using ObjectChanges = std::map<ObjectId, ObjectPtr>;

class ObjectSet {
 public:
  ObjectPtr Find(ObjectId id) const;
  // Tables and both kinds of view share their names, so asking for one finds the others too.
  ObjectPtr Find(ObjectKind kind, const ObjectName& name) const;
  // In order of name.
  std::vector<ObjectPtr> OfKind(ObjectKind kind) const;
  std::vector<ObjectPtr> WithRows() const;
  // The table, and then the hidden ones in which a view keeps the results of its inner steps. Empty
  // if it has been dropped.
  std::vector<ObjectId> PartsOf(ObjectId table) const;
  // What a workspace or collection holds, at any depth.
  std::vector<ObjectPtr> Inside(const Object& container) const;

  void Apply(const ObjectChanges& changes);

 private:
  SharedMap<ObjectId, ObjectPtr> by_id_;
  SharedMap<std::string, ObjectPtr> by_name_;
  // The materialized views again, since work on any one table looks through them all.
  SharedMap<std::string, ObjectPtr> views_;
};

// Its id follows the view's, and it lasts as long as the view does.
Object ViewState(const Object& view, size_t index);

ObjectChanges ReadObjectChanges(SqlConnection& sql, Sequence after);
void WriteObjectChanges(SqlConnection& sql, const ObjectChanges& changes, Sequence sequence,
                        Instant now);

struct DroppedTable {
  ObjectId id{};
  Sequence sequence{};
  Instant dropped_at;
};
// Those whose history has not been removed yet.
std::vector<DroppedTable> ReadDroppedTables(SqlConnection& sql);

}  // namespace upwell
