#include "errors.h"

#include <map>
#include <string>
#include <string_view>

#include "upwell/error.h"
#include "upwell/sqlstate.h"
#include "values.h"

namespace nb = nanobind;

namespace upwell::python {
namespace {

// The module owns the classes.
std::map<ErrorKind, nb::handle> error_classes;

nb::handle DefineClass(nb::module_& module, const char* name, const char* doc, nb::handle bases,
                       std::string_view sqlstate) {
  const std::string full_name = std::string("upwell.") + name;
  const nb::object type =
      nb::steal(PyErr_NewExceptionWithDoc(full_name.c_str(), doc, bases.ptr(), nullptr));
  if (!type) throw nb::python_error();
  type.attr("sqlstate") = nb::str(sqlstate.data(), sqlstate.size());
  module.attr(name) = type;
  return type.ptr();
}

void Translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::handle type = error_classes.at(error.kind());
    const nb::object raised = type(MessageToPython(error.what()));
    raised.attr("sqlstate") = error.sqlstate();  // It may be narrower than that of the class.
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

}  // namespace

void DefineErrors(nb::module_& module) {
  const nb::handle base = DefineClass(module, "Error", "The base of Upwell's errors.",
                                      PyExc_Exception, sqlstate::kInternalError);
  const auto define = [&](ErrorKind kind, const char* name, const char* doc) {
    const nb::tuple bases = kind == ErrorKind::kTimedOut
                                ? nb::make_tuple(base, nb::handle(PyExc_TimeoutError))
                                : nb::make_tuple(base);
    error_classes[kind] = DefineClass(module, name, doc, bases, Error(kind, "").sqlstate());
  };
  define(ErrorKind::kInvalidStatement, "InvalidStatementError", "Fix the statement.");
  define(ErrorKind::kData, "DataError", "Fix the values or the file.");
  define(ErrorKind::kPermissionDenied, "PermissionDeniedError",
         "Ask for the right, or open the database for writing.");
  define(ErrorKind::kConflict, "ConflictError", "Another writer came first. Run it again.");
  define(ErrorKind::kLimit, "LimitError",
         "Do less at once, or raise the setting that the message names.");
  define(ErrorKind::kStorage, "StorageError", "Look at the disk or the catalog.");
  define(ErrorKind::kCommitUnknown, "CommitUnknownError",
         "Check whether the write landed before repeating it.");
  define(ErrorKind::kJobFailed, "JobFailedError", "Read upwell.jobs and upwell.errors.");
  define(ErrorKind::kInterrupted, "InterruptedError",
         "The statement was stopped, and changed nothing.");
  define(ErrorKind::kTimedOut, "TimedOutError", "A wait ended; the work carries on.");
  nb::register_exception_translator(Translate);
}

}  // namespace upwell::python
