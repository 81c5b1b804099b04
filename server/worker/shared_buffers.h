#pragma once

#include <map>
#include <memory>

#include "base/file.h"
#include "costd/v1/session.pb.h"
#include "runtime/ir/tensor.h"

namespace costd {

// The memory that a session shares with its client. The files have no names, so however either
// process ends, nothing is left behind.
class SharedBuffers {
 public:
  v1::SharedBuffer Allocate(int64_t bytes);
  void Release(int64_t id);
  int64_t total_bytes() const;
  int64_t SizeOf(int64_t id) const { return Find(id).bytes; }
  // A tensor that lies in the buffer itself.
  Tensor At(const v1::BufferSlice& slice, const TensorType& type) const;

 private:
  struct Buffer {
    FileDescriptor file;
    std::shared_ptr<std::byte> memory;
    int64_t bytes;
  };

  const Buffer& Find(int64_t id) const;

  std::map<int64_t, Buffer> buffers_;
  int64_t last_id_ = 0;
};

}  // namespace costd
