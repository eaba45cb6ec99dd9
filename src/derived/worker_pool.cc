#include "derived/worker_pool.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "base/row_search.h"
#include "base/text.h"
#include "storage/arrow_status.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

using Kind = Worker::Kind;
using Seconds = std::chrono::duration<double>;
using std::chrono::steady_clock;

constexpr size_t kIdleWorkersPerThread = 4;
// How much slower than its best a batch may be, before one of its rows is suspected of hanging.
constexpr double kSlack = 4;

// Keeps the buffers written to it, and copies only the framing.
class Pieces : public arrow::io::OutputStream {
 public:
  arrow::Status Write(const void* bytes, int64_t size) override {
    return Write(
        arrow::Buffer::FromString({static_cast<const char*>(bytes), static_cast<size_t>(size)}));
  }
  arrow::Status Write(const std::shared_ptr<arrow::Buffer>& bytes) override {
    position_ += buffers.emplace_back(bytes)->size();
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  arrow::BufferVector buffers;

 private:
  int64_t position_ = 0;
};

arrow::BufferVector ToStream(const arrow::RecordBatch& batch) {
  Pieces sink;
  auto writer = Unwrap(arrow::ipc::MakeStreamWriter(&sink, batch.schema()));
  Check(writer->WriteRecordBatch(batch));
  Check(writer->Close());
  return std::move(sink.buffers);
}

// The values, and then the errors if there were any.
Batch ReadReply(const Worker::Frame& reply, const TypePtr& type, int64_t rows) {
  auto reader = Unwrap(arrow::ipc::RecordBatchStreamReader::Open(
      std::make_shared<arrow::io::BufferReader>(reply.bytes)));
  std::shared_ptr<arrow::RecordBatch> batch = Unwrap(reader->Next());
  if (!batch || batch->num_rows() != rows || batch->num_columns() == 0 ||
      !batch->column(0)->type()->Equals(*type) ||
      (batch->num_columns() > 1 && batch->column(1)->type_id() != arrow::Type::LARGE_STRING)) {
    throw WorkerLost("The worker process replied with the wrong rows or type.");
  }
  if (arrow::Status status = batch->ValidateFull(); !status.ok()) {
    throw WorkerLost("The function returned invalid data: " + status.message());
  }
  return batch->columns();
}

}  // namespace

// One of a function's places for a worker. The worker is kept only if it is handed back.
class WorkerPool::Lease {
 public:
  Lease(WorkerPool& pool, const WorkerCall& call) : pool_(pool), function_(call.function) {
    for (;; call.monitor.Check()) {
      std::unique_lock lock(pool_.mutex_);
      if (pool_.worker_freed_.wait_for(lock, Monitor::kCheckInterval, [&] { return TryToTake(); }))
        return;
    }
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    worker.reset();
    std::scoped_lock lock(pool_.mutex_);
    --usage_->busy_workers;
    pool_.worker_freed_.notify_all();
  }

  double ExpectedSeconds(int64_t rows) const {
    std::scoped_lock lock(pool_.mutex_);
    return usage_->sizer.ExpectedSeconds(rows);
  }

  void HandBack(int64_t rows, Seconds taken) {
    std::scoped_lock lock(pool_.mutex_);
    usage_->sizer.Observe(rows, taken.count());
    pool_.idle_.push_front({function_.fingerprint, std::move(worker)});
    // The one that goes is ended outside the lock.
    if (pool_.idle_.size() > kIdleWorkersPerThread * pool_.store_.threads().limit()) {
      worker = std::move(pool_.idle_.back().worker);
      pool_.idle_.pop_back();
    }
  }

  std::unique_ptr<Worker> worker;

 private:
  bool TryToTake() {
    usage_ = &pool_.UsageOf(function_);
    int64_t limit =
        function_.max_workers > 0 ? function_.max_workers : pool_.store_.threads().limit();
    // Whoever was waiting while a load failed shares that failure, and does not pay for another.
    if (failed_loads_.value_or(usage_->failed_loads) != usage_->failed_loads)
      throw JobFailedError(usage_->load_error, sqlstate::kCouldNotLoad);
    failed_loads_ = usage_->failed_loads;
    if (usage_->busy_workers >= limit) return false;
    ++usage_->busy_workers;
    auto idle = std::ranges::find(pool_.idle_, function_.fingerprint, &Idle::fingerprint);
    if (idle != pool_.idle_.end()) {
      worker = std::move(idle->worker);
      pool_.idle_.erase(idle);
    }
    return true;
  }

  WorkerPool& pool_;
  const FunctionSpec& function_;
  Usage* usage_ = nullptr;
  std::optional<int64_t> failed_loads_;
};

WorkerPool::WorkerPool(Store& store, std::string python,
                       const std::vector<std::string>& module_folders)
    : store_(store), command_(PythonCommand(std::move(python), "_worker", module_folders)) {}

WorkerPool::Usage& WorkerPool::UsageOf(const FunctionSpec& function) {
  Usage fresh{BatchSizer(function.min_batch_rows, function.max_batch_rows)};
  return usage_.try_emplace(function.fingerprint, fresh).first->second;
}

uint32_t WorkerPool::BatchRows(const FunctionSpec& function) {
  std::scoped_lock lock(mutex_);
  return UsageOf(function).sizer.rows();
}

WorkerResults WorkerPool::Call(const WorkerCall& call) {
  WorkerResults results;
  for (int64_t begin = 0; begin < call.arguments->num_rows();) {
    int64_t rows = std::min<int64_t>(BatchRows(call.function), call.arguments->num_rows() - begin);
    TryDownToRows(
        begin, rows,
        [&](int64_t first, int64_t count) { return TryRows(call, first, count, results); },
        [&](int64_t row, std::string message) {
          results.parts.push_back(Nulls(call.result_type, 1));
          results.failures[row] = std::move(message);
        });
    begin += rows;
  }
  return results;
}

void WorkerPool::FailToLoad(const FunctionSpec& function, const std::string& reason) {
  store_.functions().NoteLoad(function.fingerprint, /*failed=*/true);
  std::scoped_lock lock(mutex_);
  Usage& usage = UsageOf(function);
  ++usage.failed_loads;
  usage.load_error = Concat("Function ", function.name, " could not be loaded by ",
                            command_.front(), ". No row is to blame.\n", reason);
  throw JobFailedError(usage.load_error, sqlstate::kCouldNotLoad);
}

std::unique_ptr<Worker> WorkerPool::Load(const WorkerCall& call) {
  std::string failure;
  try {
    auto worker = std::make_unique<Worker>(command_);
    Worker::Patience patience{call.monitor};
    auto schema = arrow::schema({arrow::field("result", call.result_type)});
    worker->Send(Kind::kLoad, {std::make_shared<arrow::Buffer>(call.function.code)}, patience);
    worker->Send(Kind::kResultType, {Unwrap(arrow::ipc::SerializeSchema(*schema))}, patience);
    Worker::Frame reply = worker->Receive(patience);
    if (reply.kind == Kind::kReady) {
      store_.functions().NoteLoad(call.function.fingerprint, /*failed=*/false);
      return worker;
    }
    failure = reply.bytes->ToString();
  } catch (const WorkerLost& lost) {
    failure = Concat(lost.what(), " It needs the upwell package; UPWELL_PYTHON_EXECUTABLE names ",
                     "another Python.");
  } catch (const JobFailedError& error) {
    failure = error.what();
  }
  FailToLoad(call.function, failure);
}

Worker::Frame WorkerPool::Exchange(const WorkerCall& call, const arrow::RecordBatch& arguments) {
  Lease lease(*this, call);
  if (!lease.worker || !lease.worker->IsWaiting()) lease.worker = Load(call);
  int64_t rows = arguments.num_rows();
  steady_clock::time_point start = steady_clock::now();
  Worker::Patience patience{call.monitor};
  if (call.row_timeout) {
    Seconds others(kSlack * lease.ExpectedSeconds(rows - 1));
    patience.deadline = start + *call.row_timeout + std::chrono::duration_cast<Duration>(others);
  }
  lease.worker->Send(Kind::kCall, ToStream(arguments), patience);
  Worker::Frame reply = lease.worker->Receive(patience);
  if (reply.kind != Kind::kValues) FailToLoad(call.function, reply.bytes->ToString());
  lease.HandBack(rows, steady_clock::now() - start);
  return reply;
}

std::optional<std::string> WorkerPool::TryRows(const WorkerCall& call, int64_t begin, int64_t rows,
                                               WorkerResults& results) {
  Batch reply;
  try {
    reply = ReadReply(Exchange(call, *call.arguments->Slice(begin, rows)), call.result_type, rows);
  } catch (const WorkerLost& lost) {
    return lost.what();
  }
  results.parts.push_back(reply[0]);
  if (reply.size() == 1) return std::nullopt;
  const auto& errors = dynamic_cast<const arrow::LargeStringArray&>(*reply[1]);
  for (int64_t row = 0; row < rows; ++row) {
    if (errors.IsValid(row)) results.failures[begin + row] = errors.GetString(row);
  }
  return std::nullopt;
}

}  // namespace upwell
