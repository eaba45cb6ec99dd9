#pragma once

#include <nanobind/nanobind.h>

namespace upwell::python {

// Adds a class for each ErrorKind to `module`, and raises it in place of the C++ exception.
void DefineErrors(nanobind::module_& module);

}  // namespace upwell::python
