#include "upwell/remote.h"

#include <unistd.h>

#include <array>
#include <optional>

#include "derived/remote/unit_runner.h"
#include "sql/errors.h"
#include "sql/remote/scratch_database.h"
#include "sql/remote/table_parts.h"

namespace upwell {
namespace {

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

struct RemoteWorker::State {
  void Assign(Assignment assignment) {
    runner.reset();
    scratch.emplace(assignment.storage, options);
    scratch->MakeCollectionsFor(assignment.schema->Get(assignment.field).Recipe());
    scratch->RemoveDirectory();
    runner.emplace(scratch->engine().store(), scratch->engine().evaluator(), std::move(assignment));
  }

  Options options;
  std::optional<sql::ScratchDatabase> scratch;
  std::optional<UnitRunner> runner;
};

RemoteWorker::RemoteWorker(std::string python_executable, std::vector<std::string> python_path)
    : state_(std::make_unique<State>()) {
  state_->options.python_executable = std::move(python_executable);
  state_->options.python_path = std::move(python_path);
}

RemoteWorker::~RemoteWorker() = default;

std::string RemoteWorker::Answer(std::string_view request) {
  UnitReply reply;
  try {
    reply = sql::FromDuckDb([&] {
      auto asked = FromBytes<UnitRequest>(WithoutRelease(request));
      if (asked.assignment) state_->Assign(FromBytes<Assignment>(*asked.assignment));
      if (!state_->runner) sql::Refuse("A worker was given work before its assignment.");
      return state_->runner->Run(asked.unit);
    });
  } catch (const Error& error) {
    reply.fault = {error.kind(), Concat("On the Ray node ", HostName(), ": ", error.what()),
                   error.sqlstate()};
  }
  return WithRelease(ToBytes(reply));
}

std::vector<std::shared_ptr<arrow::RecordBatch>> ReadTablePart(std::string_view description) {
  return sql::FromDuckDb([&] { return sql::ReadTablePart(description); });
}

}  // namespace upwell
