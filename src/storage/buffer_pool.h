#pragma once

namespace arrow {
class MemoryPool;
}

namespace upwell {

// Where all of Upwell's arrays come from. It keeps a bounded number of freed buffers for reuse:
// Arrow's allocator hands them back to the kernel, whose zeroing of fresh pages then takes a third
// of a load's time.
arrow::MemoryPool* BufferPool();

}  // namespace upwell
