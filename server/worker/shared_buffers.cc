#include "server/worker/shared_buffers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>
#include <system_error>

#include "base/error.h"

namespace costd {

v1::SharedBuffer SharedBuffers::Allocate(int64_t bytes) {
  if (bytes < 1) BadInput("a buffer needs a positive size, not {}", bytes);
  std::random_device entropy;
  v1::SharedBuffer reply;
  reply.set_token(fmt::format("costd-{:08x}{:08x}", entropy(), entropy()));
  FileDescriptor file(memfd_create(reply.token().c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Sealed, as a file that shrank under its mapping would crash the worker.
  const bool made = file.get() >= 0 && ftruncate(file.get(), bytes) == 0 &&
                    fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  void* address =
      made ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
  if (address == MAP_FAILED) {
    Fail(ErrorKind::kEnvironment, "cannot make shared memory: {}",
         std::generic_category().message(errno));
  }
  reply.set_id(++last_id_);
  reply.set_path(fmt::format("/proc/{}/fd/{}", getpid(), file.get()));
  buffers_.emplace(last_id_, Buffer{std::move(file),
                                    {static_cast<std::byte*>(address),
                                     [bytes](std::byte* start) { munmap(start, bytes); }},
                                    bytes});
  return reply;
}

void SharedBuffers::Release(int64_t id) {
  Find(id);
  buffers_.erase(id);
}

int64_t SharedBuffers::total_bytes() const {
  int64_t bytes = 0;
  for (const auto& [id, buffer] : buffers_) bytes += buffer.bytes;
  return bytes;
}

Tensor SharedBuffers::At(const v1::BufferSlice& slice, const TensorType& type) const {
  const Buffer& buffer = Find(slice.buffer());
  if (slice.offset() < 0 || slice.offset() > buffer.bytes - type.bytes() ||
      slice.offset() % costd::SizeOf(type.dtype) != 0) {
    BadInput("{} at offset {} is not aligned, or does not fit a buffer of {} bytes", ToString(type),
             slice.offset(), buffer.bytes);
  }
  return {type, {buffer.memory, buffer.memory.get() + slice.offset()}};
}

const SharedBuffers::Buffer& SharedBuffers::Find(int64_t id) const {
  const auto buffer = buffers_.find(id);
  if (buffer == buffers_.end()) Fail(ErrorKind::kNotFound, "this session has no buffer {}", id);
  return buffer->second;
}

}  // namespace costd
