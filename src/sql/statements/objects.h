#pragma once

// Creating and dropping things in the catalog.

#include "sql/client.h"

namespace upwell::sql {

void CreateWorkspace(Client& client, const std::string& name, bool if_absent);
void CreateCollection(Client& client, const ObjectName& name, bool if_absent);
void DropContainer(Client& client, ObjectKind kind, const ObjectName& name, bool cascade,
                   bool if_exists);

// The object that a CREATE should store: a new one, or the one that it replaces. Nothing if IF NOT
// EXISTS applies.
std::optional<Object> StartCreating(Client& client, ObjectKind kind, const ObjectName& name,
                                    dd::OnCreateConflict on_conflict);
// A schema for an object's next definition, in which columns that keep their names keep their ids.
Schema NextSchema(const Schema& previous, std::vector<Field> fields);

[[noreturn]] void RefuseConstraint(const dd::Constraint& constraint);
Field MakeField(Client& client, const dd::ColumnDefinition& column);
ObjectPtr CreateTable(Client& client, dd::BoundCreateTableInfo& bound);
// A plain view, a macro or a type.
void DefineObject(Client& client, ObjectKind kind, const ObjectName& name, dd::CreateInfo& info);
// `named_kind` is what the statement called it.
void DropObject(Transaction& transaction, const ObjectPtr& object, ObjectKind named_kind);

}  // namespace upwell::sql
