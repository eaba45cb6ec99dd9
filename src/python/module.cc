// upwell._native: the C++ API, call for call. python/upwell/_native.pyi declares the same names.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "blocking.h"
#include "capsules.h"
#include "errors.h"
#include "upwell/upwell.h"
#include "values.h"

namespace nb = nanobind;

namespace upwell::python {
namespace {

// A Result is for one thread at a time, and the GIL does not see to that here.
class SharedResult {
 public:
  explicit SharedResult(Result result) : result_(std::move(result)) {}

  template <typename Call>
  auto Use(const Call& call) {
    return Blocking([&] {
      const std::scoped_lock lock(mutex_);
      return call(result_);
    });
  }

  const std::vector<Column>& columns() const { return result_.columns(); }
  std::optional<int64_t> rows_changed() const { return result_.rows_changed(); }

 private:
  std::mutex mutex_;
  Result result_;
};

struct Batch {
  std::shared_ptr<arrow::RecordBatch> batch;
};

using PyDatabase = Owned<Database>;
using PyConnection = Owned<Connection>;
using PyResult = Owned<SharedResult>;

template <typename Statement>
PyResult Run(const Statement& statement) {
  return Blocking([&] { return PyResult(std::in_place, statement()); });
}

std::optional<Duration> ToTimeout(std::optional<double> seconds) {
  // Longer ones could overflow a deadline.
  constexpr double kForeverSeconds = 1e9;
  if (seconds && std::isnan(*seconds)) throw nb::value_error("The timeout is not a number.");
  if (!seconds || *seconds > kForeverSeconds) return std::nullopt;
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(std::max(*seconds, 0.0)));
}

nb::object InstantToPython(std::optional<Instant> instant) {
  if (!instant) return nb::none();
  return ToPython(Timestamp{.micros = instant->time_since_epoch().count(), .with_time_zone = true});
}

nb::bytes ToBytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

void DefineRecords(nb::module_& module) {
  nb::class_<Column>(module, "Column").def_ro("name", &Column::name).def_ro("type", &Column::type);

  nb::class_<TableInfo>(module, "TableInfo")
      .def_ro("name", &TableInfo::name)
      .def_ro("sql_name", &TableInfo::sql_name)
      .def_ro("is_view", &TableInfo::is_view)
      .def_ro("version", &TableInfo::version);

  nb::class_<Job>(module, "Job")
      .def_ro("id", &Job::id)
      .def_ro("kind", &Job::kind)
      .def_ro("table_name", &Job::table_name)
      .def_ro("column_name", &Job::column_name)
      .def_ro("started_by", &Job::started_by)
      .def_ro("state", &Job::state)
      .def_ro("mode", &Job::mode)
      .def_ro("reason", &Job::reason)
      .def_ro("rows_done", &Job::rows_done)
      .def_ro("rows_failed", &Job::rows_failed)
      .def_ro("rows_total", &Job::rows_total)
      .def_ro("version", &Job::version)
      .def_prop_ro("rows_per_second",
                   [](const Job& job) { return job.RowsPerSecond(Clock::System()->Now()); })
      .def_prop_ro("seconds_left",
                   [](const Job& job) { return job.SecondsLeft(Clock::System()->Now()); })
      .def_prop_ro("error", [](const Job& job) { return MessageToPython(job.error); })
      .def_prop_ro("created_at", [](const Job& job) { return InstantToPython(job.created_at); })
      .def_prop_ro("started_at", [](const Job& job) { return InstantToPython(job.started_at); })
      .def_prop_ro("finished_at", [](const Job& job) { return InstantToPython(job.finished_at); });
}

void DefineResult(nb::module_& module) {
  nb::class_<Batch>(module, "Batch")
      .def(
          "__arrow_c_array__",
          [](const Batch& self, nb::handle) { return ExportBatch(*self.batch); },
          nb::arg("requested_schema") = nb::none());

  nb::class_<PyResult>(module, "Result")
      .def("columns", [](PyResult& self) { return self->columns(); })
      .def("rows_changed", [](PyResult& self) { return self->rows_changed(); })
      .def("notices",
           [](PyResult& self) {
             nb::list notices;
             for (const auto& notice : self->Use([](Result& result) { return result.notices(); })) {
               notices.append(MessageToPython(notice));
             }
             return notices;
           })
      .def("next_rows",
           [](PyResult& self, size_t limit) {
             return RowsToPython(self->Use([&](Result& result) { return result.NextRows(limit); }));
           })
      .def("peek_text_rows",
           [](PyResult& self, size_t count) {
             return self->Use([&](Result& result) { return result.PeekTextRows(count); });
           })
      .def("next_batch",
           [](PyResult& self) -> std::optional<Batch> {
             auto batch = self->Use([](Result& result) { return result.NextBatch(); });
             if (!batch) return std::nullopt;
             return Batch{std::move(batch)};
           })
      .def("__arrow_c_schema__", [](PyResult& self) {
        return ExportSchema(*self->Use([](Result& result) { return result.ArrowSchema(); }));
      });
}

void DefineStatements(nb::class_<PyConnection>& connection) {
  connection
      .def(
          "execute",
          [](PyConnection& self, std::string_view sql, nb::handle values) {
            const Parameters parameters = ToParameters(values);
            return Run([&] { return self->Execute(sql, parameters); });
          },
          nb::arg(), nb::arg().none())
      .def("execute_many",
           [](PyConnection& self, std::string_view sql, const nb::iterable& sets) {
             std::vector<Parameters> parameter_sets;
             for (const nb::handle values : sets) parameter_sets.push_back(ToParameters(values));
             return Blocking([&] { return self->ExecuteMany(sql, parameter_sets); });
           })
      .def("in_transaction",
           [](PyConnection& self) { return Blocking([&] { return self->InTransaction(); }); })
      .def("describe_table",
           [](PyConnection& self, std::string_view table) {
             return Blocking([&] { return self->DescribeTable(table); });
           })
      .def("interrupt", [](PyConnection& self) { self->Interrupt(); })
      .def("close", [](PyConnection& self) {
        if (!self.IsInherited()) Blocking([&] { self->Close(); });
      });
}

void DefineDataTransfer(nb::class_<PyConnection>& connection) {
  connection
      .def("register",
           [](PyConnection& self, const std::string& name, const nb::capsule& stream) {
             auto data = ImportTable(stream);
             Blocking([&] { self->Register(name, std::move(data)); });
           })
      .def("unregister", [](PyConnection& self,
                            const std::string& name) { Blocking([&] { self->Unregister(name); }); })
      .def("create_table",
           [](PyConnection& self, std::string_view table, const nb::capsule& stream, bool replace) {
             auto data = ImportStream(stream);
             return Run([&] { return self->CreateTable(table, std::move(data), replace); });
           })
      .def("append",
           [](PyConnection& self, std::string_view table, const nb::capsule& stream) {
             auto data = ImportStream(stream);
             return Run([&] { return self->Append(table, std::move(data)); });
           })
      .def("upsert",
           [](PyConnection& self, std::string_view table, const nb::capsule& stream,
              const std::vector<std::string>& key_columns) {
             auto data = ImportStream(stream);
             return Run([&] { return self->Upsert(table, std::move(data), key_columns); });
           })
      .def("import_files",
           [](PyConnection& self, std::string_view table, const std::vector<std::string>& files,
              std::string_view options) {
             return Run([&] { return self->Import(table, files, options); });
           })
      .def("export", [](PyConnection& self, std::string_view table, const std::string& file) {
        return Run([&] { return self->Export(table, file); });
      });
}

void DefineFunctions(nb::module_& module, nb::class_<PyConnection>& connection) {
  nb::class_<FunctionSpec>(module, "FunctionSpec")
      .def(nb::init())
      .def_rw("name", &FunctionSpec::name)
      .def_rw("parameter_types", &FunctionSpec::parameter_types)
      .def_rw("optional_parameters", &FunctionSpec::optional_parameters)
      .def_rw("return_type", &FunctionSpec::return_type)
      .def_prop_rw(
          "code", [](const FunctionSpec& spec) { return ToBytes(spec.code); },
          [](FunctionSpec& spec, const nb::bytes& code) {
            spec.code = {code.c_str(), code.size()};
          })
      .def_rw("fingerprint", &FunctionSpec::fingerprint)
      .def_rw("min_batch_rows", &FunctionSpec::min_batch_rows)
      .def_rw("max_batch_rows", &FunctionSpec::max_batch_rows)
      .def_rw("max_workers", &FunctionSpec::max_workers)
      .def_rw("cpus", &FunctionSpec::cpus)
      .def_rw("gpus", &FunctionSpec::gpus);

  connection.def("create_function", [](PyConnection& self, const FunctionSpec& spec) {
    return Blocking([&] { return self->CreateFunction(spec); });
  });
}

void DefineJobs(nb::class_<PyConnection>& connection) {
  connection
      .def("get_job", [](PyConnection& self,
                         int64_t id) { return Blocking([&] { return self->GetJob(id); }); })
      .def("wait_for_job",
           [](PyConnection& self, int64_t id, std::optional<double> timeout_seconds) {
             const auto timeout = ToTimeout(timeout_seconds);
             return Blocking([&] { return self->WaitForJob(id, timeout); });
           })
      .def("wait_until_fresh",
           [](PyConnection& self, std::string_view table, std::optional<double> timeout_seconds) {
             const auto timeout = ToTimeout(timeout_seconds);
             Blocking([&] { self->WaitUntilFresh(table, timeout); });
           });
}

void DefineRemote(nb::module_& module, nb::class_<PyConnection>& connection) {
  using PyWorker = Owned<RemoteWorker>;
  nb::class_<PyWorker>(module, "RemoteWorker")
      .def("__init__",
           [](PyWorker* self, const std::filesystem::path& python_executable,
              const std::vector<std::filesystem::path>& python_path) {
             new (self) PyWorker(std::in_place, python_executable.string(),
                                 std::vector<std::string>(python_path.begin(), python_path.end()));
           })
      .def("answer", [](PyWorker& self, const nb::bytes& bytes) {
        const std::string_view request(bytes.c_str(), bytes.size());
        return ToBytes(Blocking([&] { return self->Answer(request); }));
      });

  using Part = TableParts::Part;
  nb::class_<Part>(module, "TablePart")
      .def_prop_ro("description", [](const Part& part) { return ToBytes(part.description); })
      .def_ro("rows", &Part::rows)
      .def_ro("size_bytes", &Part::bytes);
  using PyParts = Owned<TableParts>;
  nb::class_<PyParts>(module, "TableParts")
      .def("take_parts", [](PyParts& self) { return std::exchange(self->parts, {}); })
      .def("notices", [](PyParts& self) { return self->notices; });
  connection.def("split_table", [](PyConnection& self, std::string_view table,
                                   const std::vector<std::string>& columns, int64_t wanted_parts) {
    return Blocking(
        [&] { return PyParts(std::in_place, self->SplitTable(table, columns, wanted_parts)); });
  });
  module.def("read_table_part", [](const nb::bytes& bytes) {
    const std::string_view description(bytes.c_str(), bytes.size());
    std::vector<Batch> batches;
    for (auto& batch : Blocking([&] { return ReadTablePart(description); })) {
      batches.push_back({std::move(batch)});
    }
    return batches;
  });
}

void DefineDatabase(nb::module_& module) {
  nb::class_<PyDatabase>(module, "Database", nb::is_weak_referenceable())
      .def("connect",
           [](PyDatabase& self) {
             const ProgressHandler check_signals = SignalChecker();
             return Blocking([&] {
               Connection connection = self->Connect();
               connection.SetProgressHandler(check_signals);
               return PyConnection(std::in_place, std::move(connection));
             });
           })
      .def("verify", [](PyDatabase& self) { return Blocking([&] { return self->Verify(); }); })
      .def("copy_to",
           [](PyDatabase& self, const std::filesystem::path& location, const std::string& storage) {
             Blocking([&] { self->CopyTo(location, storage); });
           })
      .def("close", [](PyDatabase& self) {
        if (!self.IsInherited()) Blocking([&] { self->Close(); });
      });

  module.def("open_database",
             [](const std::filesystem::path& location, const std::string& storage, bool scheduler,
                bool read_only, std::map<std::string, std::string> settings,
                const std::filesystem::path& python_executable,
                const std::vector<std::filesystem::path>& python_path,
                std::function<std::string()> ray_arguments) {
               const Options options{.scheduler = scheduler,
                                     .read_only = read_only,
                                     .storage = storage,
                                     .settings = std::move(settings),
                                     .python_executable = python_executable,
                                     .python_path = {python_path.begin(), python_path.end()},
                                     .ray_arguments = std::move(ray_arguments)};
               return Blocking([&] { return PyDatabase(std::in_place, location, options); });
             });
}

void DefineModule(nb::module_& module) {
  // Daemon threads and forked children rightly hold objects at exit.
  nb::set_leak_warnings(false);
  InitializeValues();
  DefineErrors(module);
  DefineRecords(module);
  DefineResult(module);
  nb::class_<PyConnection> connection(module, "Connection");
  DefineStatements(connection);
  DefineDataTransfer(connection);
  DefineFunctions(module, connection);
  DefineJobs(connection);
  DefineRemote(module, connection);
  DefineDatabase(module);

  module.def("shown_location", &ShownLocation);
  module.def("version", &Version);
  module.def("quote_identifier", &QuoteIdentifier);
  module.def("quote_table_name", &QuoteTableName);
  module.def("quote_text", &QuoteText);
  module.def("count_statements",
             [](std::string_view sql) { return SplitScript(sql).statements.size(); });
}

}  // namespace
}  // namespace upwell::python

NB_MODULE(_native, module) { upwell::python::DefineModule(module); }
