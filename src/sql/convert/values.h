#pragma once

#include <vector>

#include "sql/duckdb.h"
#include "upwell/value.h"

namespace upwell::sql {

using BoundParameters = dd::identifier_map_t<dd::BoundParameterData>;

dd::Value ToDuckDb(dd::ClientContext& context, const Value& value);
BoundParameters BindParameters(dd::ClientContext& context, const Parameters& parameters);

std::vector<Row> ToRows(dd::ClientContext& context, dd::DataChunk& chunk);
std::vector<TextRow> ToTextRows(dd::ClientContext& context, dd::DataChunk& chunk);

}  // namespace upwell::sql
