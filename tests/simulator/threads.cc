// Runs costd's own kernels on the host. Where a block's threads work together each is a fiber, and
// they take turns between barriers.

#include <ucontext.h>

#include <memory>

#include "kernels/cuda/device/dispatch.h"
#include "tests/simulator/device.h"

namespace costd::cuda {
namespace {

using simulator::Require;

constexpr size_t kStackBytes = 64 << 10;

struct Block {
  int64_t index = 0;
  int thread = 0;
  // Null unless its threads are fibers.
  const std::function<void()>* body = nullptr;
  ucontext_t caller{};
  std::array<ucontext_t, kBlockThreads> fibers{};
  std::array<int, kBlockThreads> barriers{};
  int finished = 0;
  // Two, so that one barrier serves a shuffle.
  std::array<std::array<uint64_t, kBlockThreads>, 2> registers{};
  std::unique_ptr<std::byte[]> stacks;
} block;

void RunFiber() {
  (*block.body)();
  Require(block.barriers[block.thread] == block.barriers[0], "every thread at every barrier");
  ++block.finished;
  // Its successor is the context that comes next.
  ++block.thread;
}

void RunAsFibers(const std::function<void()>& body) {
  if (!block.stacks) {
    block.stacks = std::make_unique_for_overwrite<std::byte[]>(kBlockThreads * kStackBytes);
    for (ucontext_t& fiber : block.fibers) getcontext(&fiber);
  }
  for (int thread = 0; thread < kBlockThreads; ++thread) {
    ucontext_t& fiber = block.fibers[thread];
    fiber.uc_stack.ss_sp = &block.stacks[thread * kStackBytes];
    fiber.uc_stack.ss_size = kStackBytes;
    fiber.uc_link = thread + 1 < kBlockThreads ? &block.fibers[thread + 1] : &block.caller;
    makecontext(&fiber, RunFiber, 0);
  }
  block.body = &body;
  block.thread = block.finished = 0;
  block.barriers.fill(0);
  swapcontext(&block.caller, block.fibers.data());
  block.body = nullptr;
}

template <typename Params>
bool Cooperates(const Params& params) {
  if constexpr (std::is_same_v<Params, Reduce> || std::is_same_v<Params, Rows>) {
    return params.lanes > 1;
  } else {
    return std::is_same_v<Params, Scan>;
  }
}

struct Runner {
  const Arguments& arguments;

  template <typename T, int kWidth, typename Params>
  void Start(const Params& params) const {
    Require(params.grid.blocks > 0, "a grid with blocks");
    // Backwards, as no kernel may count on an order.
    for (block.index = params.grid.blocks - 1; block.index >= 0; --block.index) {
      if (Cooperates(params)) {
        RunAsFibers([&] { Run<T, kWidth>(params, arguments); });
        continue;
      }
      for (block.thread = kBlockThreads - 1; block.thread >= 0; --block.thread)
        Run<T, kWidth>(params, arguments);
    }
  }
};

}  // namespace

int ThreadIndex() { return block.thread; }
int64_t BlockIndex() { return block.index; }

void SyncBlock() {
  Require(block.body != nullptr && block.finished == 0, "every thread at every barrier");
  const int thread = block.thread;
  ++block.barriers[thread];
  block.thread = (thread + 1) % kBlockThreads;
  swapcontext(&block.fibers[thread], &block.fibers[block.thread]);
}

uint64_t ShuffleBitsXor(uint64_t bits, int lane_mask) {
  Require(lane_mask < kWarpThreads, "a shuffle within a warp");
  auto& registers = block.registers[block.barriers[block.thread] % 2];
  registers[block.thread] = bits;
  SyncBlock();
  return registers[block.thread ^ lane_mask];
}

uint64_t Nanoseconds() {
  static uint64_t now = 0;
  return now += 100'000;
}

void RequireAlignment(const void* pointer, size_t alignment) {
  Require(reinterpret_cast<uintptr_t>(pointer) % alignment == 0, "aligned loads and stores");
}

void Launch(const OwnKernel& kernel, const Arguments& arguments, void* stream) {
  Arguments on_host = arguments;
  for (std::byte*& operand : on_host.operands) operand = simulator::OnHost(operand);
  const auto run = [kernel, on_host] {
    if (std::holds_alternative<Scan>(kernel) && simulator::Has("faults")) {
      simulator::Break(cudaErrorIllegalAddress);
    } else {
      Dispatch(kernel, Runner{on_host});
    }
  };
  simulator::Enqueue({.name = "_ZN5costd4cuda6KernelIfEEvT_", .run = run}, stream);
}

}  // namespace costd::cuda
