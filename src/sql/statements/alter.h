#pragma once

#include "sql/client.h"

namespace upwell::sql {

// The forms of ALTER that DuckDB parses. None of them touches a row.
void AlterObject(Client& client, const ObjectPtr& object, dd::AlterInfo& info);

// Needs a DuckDB transaction.
ExpressionPtr BindDefault(Client& client, const dd::ParsedExpression& expression,
                          const dd::LogicalType& type = dd::LogicalType::INVALID);

// Its text. Throws if it needs something that may be gone when a row is written.
std::string StorableDefault(Client& client, const dd::ParsedExpression& expression);

// Makes the schema the table's next one.
void ChangeSchema(Transaction& transaction, const Object& table, Schema schema);

}  // namespace upwell::sql
