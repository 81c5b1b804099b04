#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/ir/program.h"

namespace costd {

// Every buffer that a back end allocates, and every tensor in one, starts on such a boundary.
inline constexpr int64_t kBufferAlignment = 64;

// Where a kernel's tensors are. An input that is left out is null.
struct KernelBuffers {
  std::vector<const std::byte*> inputs;
  std::vector<std::byte*> outputs;
  std::byte* scratch = nullptr;
  // For random ops.
  const uint64_t* run_number = nullptr;
};

// A kernel's own arrangement of a constant. Kernels that name the same format share one copy.
struct Packing {
  std::string format;
  int64_t bytes = 0;
};

// One node, compiled for its shapes and strides. It owns no tensor memory, and keeps no reference
// to the program. Not thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::string impl() const = 0;
  virtual int64_t scratch_bytes() const { return 0; }
  // Whether its first output may lie exactly where this input does.
  virtual bool CanOverwrite(size_t /*input*/) const { return false; }
  // Only a constant input may be packed, and only on the host.
  virtual std::optional<Packing> packing(size_t /*input*/) const { return std::nullopt; }
  virtual void Pack(size_t /*input*/, const std::byte* /*plain*/, std::byte* /*packed*/) const {}

  // Called once, before the first Run.
  virtual void Bind(KernelBuffers buffers) { buffers_ = std::move(buffers); }
  // Throws when the data is at fault, as with an index out of range. On a GPU it only queues the
  // work, and Backend::Finish throws.
  virtual void Run() = 0;

 protected:
  const KernelBuffers& buffers() const { return buffers_; }

 private:
  KernelBuffers buffers_;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // For a node whose outputs have elements. Throws when it has no kernel for the node.
  virtual std::unique_ptr<Kernel> MakeKernel(const Program& program, const Node& node) = 0;
  // Names the kernels that might be quickest for a node, first the one that MakeKernel gives. Empty
  // where there is nothing to choose.
  virtual std::vector<std::string> Variants(const Program& /*program*/, const Node& /*node*/) {
    return {};
  }
  // Null if there is no such variant.
  virtual std::unique_ptr<Kernel> MakeVariant(const Program& /*program*/, const Node& /*node*/,
                                              std::string_view /*variant*/) {
    return nullptr;
  }
  virtual std::shared_ptr<std::byte> Allocate(int64_t bytes) = 0;
  // Takes that memory out of every cache.
  virtual void Evict(std::span<const std::byte> memory) = 0;
  // The half types that the device has arithmetic for.
  virtual std::set<DType> NativeHalves() const = 0;

  // A device with memory of its own overrides the rest.

  // For what is computed while a program is compiled and loaded.
  virtual Backend& host() { return *this; }
  bool is_host() { return &host() == this; }
  virtual int64_t alignment() const { return kBufferAlignment; }
  // Between host memory and what Allocate gave. The host's side may be reused at once.
  virtual void Upload(const std::byte* from, int64_t bytes, std::byte* to) {
    std::copy_n(from, bytes, to);
  }
  virtual void Download(const std::byte* from, int64_t bytes, std::byte* to) {
    std::copy_n(from, bytes, to);
  }
  // Waits for the kernels that were run.
  virtual void Finish() {}
};

}  // namespace costd
