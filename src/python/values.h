#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "upwell/result.h"
#include "upwell/value.h"

// Converts between SQL values and Python's. Every call needs the GIL.
namespace upwell::python {

// Must come before any other call here.
void InitializeValues();

nanobind::object ToPython(const Value& value);
// Returns a list of tuples.
nanobind::list RowsToPython(const std::vector<Row>& rows);
// Escapes bytes that are not UTF-8, which a message may quote from a bad file.
nanobind::str MessageToPython(const std::string& message);

// Takes None, a sequence or a mapping.
Parameters ToParameters(nanobind::handle parameters);

}  // namespace upwell::python
