#include "sql/statements/alter.h"

#include <arrow/array.h>

#include <duckdb/planner/expression_binder/constant_binder.hpp>

#include "sql/catalog/table_entry.h"
#include "sql/convert/column_builder.h"
#include "sql/convert/types.h"
#include "sql/derive/lookups.h"
#include "sql/derive/view_binding.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/statements/objects.h"
#include "table/value_checks.h"

namespace upwell::sql {
namespace {

void Rename(Transaction& transaction, Object object, const dd::Identifier& name) {
  // A materialized view finds its tables by id, but a plain view under it by name.
  if (object.kind == ObjectKind::kView) RequireUnused(transaction, object);
  object.name.name = Text(name);
  transaction.Put(std::move(object));
}

ExpressionPtr BindConstant(dd::Binder& binder, const dd::ParsedExpression& expression,
                           const dd::LogicalType& type) {
  dd::ConstantBinder constants(binder, binder.context, "DEFAULT value");
  constants.target_type = type;
  dd::unique_ptr<dd::ParsedExpression> copy = expression.Copy();
  return constants.Bind(copy);
}

class TableAlteration {
 public:
  TableAlteration(Client& client, const Object& table)
      : client_(client),
        transaction_(client.transaction()),
        table_(table),
        snapshot_(transaction_.Table(table.id)),
        schema_(*snapshot_->schema) {}

  void Apply(dd::AlterTableInfo& info) {
    using enum dd::AlterTableType;
    switch (info.alter_table_type) {
      case ADD_COLUMN:
        return Add(info.Cast<dd::AddColumnInfo>());
      case REMOVE_COLUMN:
        return Drop(info.Cast<dd::RemoveColumnInfo>());
      case ALTER_COLUMN_TYPE:
        return Widen(info.Cast<dd::ChangeColumnTypeInfo>());
      case RENAME_COLUMN:
        return RenameColumn(info.Cast<dd::RenameColumnInfo>());
      case SET_DEFAULT:
        return SetDefault(info.Cast<dd::SetDefaultInfo>());
      case SET_NOT_NULL:
        return SetNotNull(Plain(info.Cast<dd::SetNotNullInfo>().column_path), true);
      case DROP_NOT_NULL:
        return SetNotNull(Plain(info.Cast<dd::DropNotNullInfo>().column_path), false);
      case ADD_CONSTRAINT:
        RefuseConstraint(*info.Cast<dd::AddConstraintInfo>().constraint);
      default:
        Refuse("Upwell does not support this statement: ", info.ToString());
    }
  }

 private:
  void Save() { ChangeSchema(transaction_, table_, schema_); }

  Field& Plain(const dd::vector<dd::Identifier>& path) {
    if (path.size() != 1) Refuse("Upwell alters whole columns, not the members of a struct.");
    Field& field = schema_.Edit(schema_.Get(Text(path[0])).id);
    if (field.computation)
      Refuse("Column \"", field.name, "\" is computed: its expression decides that.");
    return field;
  }

  void RequireNoDependants(const Field& field, const char* action) const {
    std::vector<std::string> names;
    for (const Field* dependant : schema_.Dependants(field.id))
      names.push_back(Quote(dependant->name, '"'));
    if (names.empty()) return;
    Refuse("Cannot ", action, " column \"", field.name, "\": computed column ", Join(names),
           " reads it.");
  }

  dd::LogicalType TypeOf(const Field& field) const {
    return client_.engine().TypeOf(client_.context(), field.sql_type);
  }

  void Add(const dd::AddColumnInfo& info) {
    if (info.if_column_not_exists && schema_.Find(Text(info.new_column.Name())) != nullptr) return;
    if (info.add_column_constraints.add_unique)
      Refuse("Upwell does not enforce UNIQUE constraints.");
    Field& field = schema_.Edit(schema_.Add(MakeField(client_, info.new_column)));
    if (info.new_column.HasDefaultValue()) {
      ExpressionPtr expression =
          BindDefault(client_, info.new_column.DefaultValue(), TypeOf(field));
      dd::Value value =
          dd::ExpressionExecutor::EvaluateScalar(client_.context(), *expression, true);
      ColumnBuilder builder(expression->GetReturnType());
      builder.Append(dd::Vector(value, dd::count_t(1)), 1);
      field.initial_value =
          transaction_.Files(table_.id).WriteOverlay({}, {&field}, {{builder.Finish()}}).file;
    }
    info.add_column_constraints.add_not_null ? SetNotNull(field, true) : Save();
  }

  void Drop(const dd::RemoveColumnInfo& info) {
    if (info.if_column_exists && schema_.Find(Text(info.removed_column)) == nullptr) return;
    const Field& field = schema_.Get(Text(info.removed_column));
    RequireNoDependants(field, "drop");
    RequireUnused(transaction_, table_, &field);
    if (!field.computation && schema_.Plain().size() == 1)
      Refuse("A table needs a column that is not computed.");
    std::erase_if(schema_.fields, [id = field.id](const Field& held) { return held.id == id; });
    Save();
  }

  void Widen(const dd::ChangeColumnTypeInfo& info) {
    Field& field = Plain(info.column_path);
    const dd::ParsedExpression* conversion = info.expression.get();
    if (conversion != nullptr && conversion->GetExpressionClass() == dd::ExpressionClass::CAST) {
      conversion = &conversion->Cast<dd::CastExpression>().Child();
    }
    if (conversion != nullptr &&
        (conversion->GetExpressionClass() != dd::ExpressionClass::COLUMN_REF ||
         conversion->Cast<dd::ColumnRefExpression>().GetColumnName() != field.name)) {
      Refuse(
          "ALTER COLUMN ... TYPE changes no values, so USING is refused. Add a column and UPDATE "
          "it.");
    }
    Field wider = MakeField(client_.context(), field.name, info.target_type);
    if (wider.sql_type == field.sql_type) return;
    if (!IsWidening(TypeOf(field), info.target_type)) {
      Refuse("Column \"", field.name, "\" can only change to a wider type, and ", wider.sql_type,
             " does not hold every ", field.sql_type, ". Add a column and UPDATE it with a CAST.");
    }
    RequireNoDependants(field, "change the type of");
    field.earlier_types.push_back(std::exchange(field.sql_type, wider.sql_type));
    field.type = wider.type;
    Save();
    RebindViewsUsing(client_, table_, {field.id});
  }

  void RenameColumn(const dd::RenameColumnInfo& info) {
    Field& field = schema_.Edit(schema_.Get(Text(info.old_name)).id);
    const Field* holder = schema_.Find(Text(info.new_name));
    if (holder != nullptr && holder != &field)
      Refuse("A column named \"", holder->name, "\" already exists.");
    field.name = MakeField(client_.context(), Text(info.new_name), dd::LogicalType::INTEGER).name;
    Save();
  }

  void SetDefault(const dd::SetDefaultInfo& info) {
    Field& field = Plain(info.column_path);
    if (info.expression) BindDefault(client_, *info.expression, TypeOf(field));
    field.default_sql = info.expression ? StorableDefault(client_, *info.expression) : "";
    Save();
  }

  void SetNotNull(Field& field, bool not_null) {
    field.not_null = not_null;
    if (not_null) transaction_.NoteRead(table_.id);
    for (const FragmentPtr& fragment : snapshot_->fragments) {
      if (not_null && fragment->BoundsOf(field).has_null) {
        CheckValues(field, *transaction_.store().reader().Read(*fragment, field, fragment->Live()));
      }
    }
    Save();
  }

  Client& client_;
  Transaction& transaction_;
  const Object& table_;
  SnapshotPtr snapshot_;
  Schema schema_;
};

}  // namespace

ExpressionPtr BindDefault(Client& client, const dd::ParsedExpression& expression,
                          const dd::LogicalType& type) {
  return BindConstant(*dd::Binder::CreateBinder(client.context()), expression, type);
}

std::string StorableDefault(Client& client, const dd::ParsedExpression& expression) {
  dd::shared_ptr<dd::Binder> binder = dd::Binder::CreateBinder(client.context());
  Lookups lookups;
  lookups.Watch(client, *binder);
  BindConstant(*binder, expression, {});
  std::string passing =
      lookups.objects.empty() ? lookups.temporary : lookups.objects.front()->name.name;
  if (passing.empty() && lookups.functions.contains("nextval")) passing = "a sequence";
  if (!passing.empty()) {
    Refuse("A DEFAULT can use only built-in functions and types, since ", passing,
           " may be gone when a row is written.");
  }
  return expression.ToString();
}

void ChangeSchema(Transaction& transaction, const Object& table, Schema schema) {
  transaction.Edit(table.id, Operation::kAlter)
      .SetSchema(std::make_shared<const Schema>(std::move(schema)));
}

void AlterObject(Client& client, const ObjectPtr& object, dd::AlterInfo& info) {
  if (info.type == dd::AlterType::ALTER_VIEW) {
    return Rename(client.transaction(), *object, info.Cast<dd::RenameViewInfo>().new_view_name);
  }
  if (info.type != dd::AlterType::ALTER_TABLE) {
    Refuse("Upwell would not store this, so it is refused: ", info.ToString());
  }
  auto& alter = info.Cast<dd::AlterTableInfo>();
  if (alter.alter_table_type == dd::AlterTableType::RENAME_TABLE) {
    return Rename(client.transaction(), *object, info.Cast<dd::RenameTableInfo>().new_table_name);
  }
  RequireTable(*object, "ALTER TABLE");
  TableAlteration(client, *object).Apply(alter);
}

}  // namespace upwell::sql
