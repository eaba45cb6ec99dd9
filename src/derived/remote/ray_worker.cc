#include "derived/remote/ray_worker.h"

#include <arrow/buffer.h>

#include <array>

#include "base/text.h"

namespace upwell {

RayWorker::~RayWorker() {
  // A forked copy of this process must leave the worker to its parent.
  if (getpid() == parent_) channel_->HangUp();
}

UnitReply RayWorker::Ask(const UnitRequest& request, Monitor& monitor) {
  channel_->Send(Channel::Kind::kCall, {arrow::Buffer::FromString(WithRelease(ToBytes(request)))},
                 {monitor});
  Channel::Frame frame = channel_->Receive({monitor});
  if (frame.kind != Channel::Kind::kValues) throw WorkerLost(frame.bytes->ToString());
  auto reply = FromBytes<UnitReply>(WithoutRelease(std::string_view(*frame.bytes)));
  if (reply.fault) ThrowError(reply.fault->kind, reply.fault->message, reply.fault->sqlstate);
  if (reply.overlay) RequireVisible(*reply.overlay->file);
  batch_rows_ = reply.batch_rows;
  return reply;
}

// A node may have a directory of its own at the same path, or another S3 endpoint.
void RayWorker::RequireVisible(const DataFile& file) {
  if (shares_storage_ || file.path.empty()) return;
  try {
    std::array<uint8_t, 1> last_byte{};
    files_.Read(file.path, file.stored_bytes - 1, last_byte);
  } catch (const StorageError& error) {
    throw StorageError(
        Concat("A Ray worker wrote a file that this process cannot read. Every node "
               "must see the same storage. ",
               error.what()));
  }
  shares_storage_ = true;
}

}  // namespace upwell
