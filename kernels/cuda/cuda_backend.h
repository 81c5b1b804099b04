#pragma once

#include "kernels/cuda/gpu.h"
#include "runtime/exec/backend.h"

namespace costd::cuda {

// Kernels from cuBLASLt and cuDNN, and costd's own. It takes programs that were lowered for a GPU.
class CudaBackend final : public Backend {
 public:
  // Both must outlive it. With no GPU its kernels cannot run: they are those that a GPU would be
  // offered first, less their workspace, which serves for estimates.
  CudaBackend(Gpu* gpu, Backend& host) : gpu_(gpu), host_(host) {}

  std::unique_ptr<Kernel> MakeKernel(const Program& program, const Node& node) override;
  std::shared_ptr<std::byte> Allocate(int64_t bytes) override { return gpu().Allocate(bytes); }
  void Evict(std::span<const std::byte> /*memory*/) override { gpu().FlushCache(); }
  std::set<DType> NativeHalves() const override;

  Backend& host() override { return host_; }
  int64_t alignment() const override { return kGpuAlignment; }
  void Upload(const std::byte* from, int64_t bytes, std::byte* to) override {
    gpu().Upload(from, bytes, to);
  }
  void Download(const std::byte* from, int64_t bytes, std::byte* to) override {
    gpu().Download(from, bytes, to);
  }
  void Finish() override { gpu().Synchronize(); }

 private:
  Gpu& gpu();

  Gpu* gpu_;
  Backend& host_;
};

// The first with bf16 and TF32.
inline constexpr int kAmpere = 80;

}  // namespace costd::cuda
