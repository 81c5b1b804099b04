#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/cuda/device/params.h"

// All that the kernels use of a GPU. The tests define these for the host, and so run the same code.

#ifdef __CUDACC__
#define COSTD_DEVICE __device__ __forceinline__
#define COSTD_OUTLINED __device__ __noinline__
#define COSTD_SHARED __shared__
#define COSTD_UNROLL _Pragma("unroll")
#else
#define COSTD_DEVICE inline
#define COSTD_OUTLINED inline
#define COSTD_SHARED static
#define COSTD_UNROLL
#endif

namespace costd::cuda {

#ifdef __CUDACC__

COSTD_DEVICE int ThreadIndex() { return static_cast<int>(threadIdx.x); }
COSTD_DEVICE int64_t BlockIndex() { return blockIdx.x; }
COSTD_DEVICE void SyncBlock() { __syncthreads(); }
template <typename T>
COSTD_DEVICE T ShuffleXor(T value, int lane_mask) {
  return __shfl_xor_sync(0xFFFFFFFFU, value, lane_mask);
}
COSTD_DEVICE void AtomicAdd(float* at, float value) { atomicAdd(at, value); }
template <typename Word>
COSTD_DEVICE Word CompareAndSwap(Word* at, Word expected, Word value) {
  return atomicCAS(at, expected, value);
}
COSTD_DEVICE uint64_t Nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
template <typename T>
COSTD_DEVICE T* Aligned(T* pointer) {
  return pointer;
}

#else

int ThreadIndex();
int64_t BlockIndex();
void SyncBlock();
uint64_t ShuffleBitsXor(uint64_t bits, int lane_mask);
uint64_t Nanoseconds();
// A GPU faults where a CPU would only be slower.
void RequireAlignment(const void* pointer, size_t alignment);

template <typename T>
T ShuffleXor(T value, int lane_mask) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = ShuffleBitsXor(bits, lane_mask);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}
inline void AtomicAdd(float* at, float value) { *at += value; }
template <typename Word>
Word CompareAndSwap(Word* at, Word expected, Word value) {
  const Word found = *at;
  if (found == expected) *at = value;
  return found;
}
template <typename T>
T* Aligned(T* pointer) {
  RequireAlignment(pointer, alignof(T));
  return pointer;
}

#endif

COSTD_DEVICE int64_t GlobalIndex() { return BlockIndex() * kBlockThreads + ThreadIndex(); }

// Combines the values of each run of `lanes` threads, and gives all of them the result. Every
// thread of the block must call it.
template <typename T, typename Combine>
COSTD_DEVICE T AcrossLanes(T value, int lanes, const Combine& combine) {
  for (int mask = 1; mask < lanes && mask < kWarpThreads; mask *= 2)
    value = combine(value, ShuffleXor(value, mask));
  if (lanes <= kWarpThreads) return value;
  COSTD_SHARED std::array<T, kBlockThreads / kWarpThreads> of_warps;
  if (ThreadIndex() % kWarpThreads == 0) of_warps[ThreadIndex() / kWarpThreads] = value;
  SyncBlock();
  const int first = ThreadIndex() / lanes * lanes / kWarpThreads;
  value = of_warps[first];
  for (int warp = 1; warp < lanes / kWarpThreads; ++warp)
    value = combine(value, of_warps[first + warp]);
  SyncBlock();
  return value;
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Spin& spin, const Arguments& /*arguments*/) {
  if (ThreadIndex() != 0) return;
  for (const uint64_t start = Nanoseconds(); Nanoseconds() - start < spin.nanoseconds;) {
  }
}

}  // namespace costd::cuda
