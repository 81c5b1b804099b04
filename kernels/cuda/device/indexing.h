#pragma once

#include "kernels/cuda/device/functions.h"

// Kernels that find their elements through a table: gathers, scatters and resizing.
namespace costd::cuda {

template <typename Stored, typename T>
COSTD_DEVICE void FoldAtomically(std::byte* data, int64_t offset, Fold fold, T value) {
  using Word = std::conditional_t<sizeof(Stored) == 4, unsigned int, unsigned long long>;
  Word* at = reinterpret_cast<Word*>(data) + offset;
  for (Word seen = *at;;) {
    Stored stored;
    memcpy(&stored, &seen, sizeof(Word));
    stored = Converted<Stored>(Folded(fold, Converted<T>(stored), value));
    Word next = 0;
    memcpy(&next, &stored, sizeof(Word));
    const Word found = CompareAndSwap(at, seen, next);
    if (found == seen) return;
    seen = found;
  }
}

// The data is f32, f64, i32 or i64.
template <typename T>
COSTD_DEVICE void FoldInto(std::byte* data, DType dtype, int64_t offset, Fold fold, T value) {
  if constexpr (std::is_same_v<T, float>) {
    if (fold == Fold::kSum) return AtomicAdd(reinterpret_cast<float*>(data) + offset, value);
  } else if constexpr (std::is_integral_v<T>) {
    if (dtype == DType::kI32) return FoldAtomically<int32_t>(data, offset, fold, value);
  }
  return FoldAtomically<T>(data, offset, fold, value);
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Index& index, const Arguments& arguments) {
  const int64_t point = GlobalIndex();
  if (point >= index.space.count) return;
  const auto start = [&](int which) { return OffsetOf(index.space, index.operands[which], point); };
  const int64_t tuple = start(Index::kIndices);
  const std::byte* indices = arguments.operands[Index::kIndices];
  int64_t offset = start(Index::kIndexed);
  for (int dim = 0; dim < index.depth; ++dim) {
    const int64_t size = index.sizes[dim];
    const int64_t given = index.operands[Index::kIndices].dtype == DType::kI64
                              ? reinterpret_cast<const int64_t*>(indices)[tuple + dim]
                              : reinterpret_cast<const int32_t*>(indices)[tuple + dim];
    if (given < -size || given >= size) {
      *arguments.fault = {given, size};
      return;
    }
    offset += (given < 0 ? given + size : given) * index.strides[dim];
  }
  std::byte* dense = arguments.operands[Index::kDense];
  std::byte* indexed = arguments.operands[Index::kIndexed];
  const DType dtype = index.operands[Index::kIndexed].dtype;
  if (index.kind == Index::Kind::kGather) {
    Store(dense, index.operands[Index::kDense].dtype, start(Index::kDense),
          Load<T, kWidth>(indexed, index.operands[Index::kIndexed], offset));
    return;
  }
  const auto updates = Load<T, kWidth>(dense, index.operands[Index::kDense], start(Index::kDense));
  if (index.kind == Index::Kind::kReplace) {
    Store(indexed, dtype, offset, updates);
  } else {
    ForEach<kWidth>([&](int i) { FoldInto(indexed, dtype, offset + i, index.fold, updates[i]); });
  }
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Resample& resample, const Arguments& arguments) {
  int64_t outer = GlobalIndex();
  if (outer >= resample.count) return;
  const int64_t inner = SplitOff(outer, resample.inner);
  const int64_t position = SplitOff(outer, resample.to);
  const auto* starts = reinterpret_cast<const int64_t*>(arguments.operands[Resample::kStarts]);
  const auto* sources = reinterpret_cast<const int64_t*>(arguments.operands[Resample::kPositions]);
  const auto* weights = reinterpret_cast<const float*>(arguments.operands[Resample::kWeights]);
  const int64_t end = starts[position + 1];
  auto sums = Filled<float, kWidth>(starts[position] == end ? resample.filler : 0);
  for (int64_t tap = starts[position]; tap < end; ++tap) {
    const int64_t vector = (outer * resample.from + sources[tap]) * resample.inner.value + inner;
    const auto values = Load<float, kWidth>(arguments.operands[Resample::kValue],
                                            resample.dtypes[Resample::kValue], vector * kWidth);
    ForEach<kWidth>([&](int i) { sums[i] += weights[tap] * values[i]; });
  }
  Store(arguments.operands[Resample::kResult], resample.dtypes[Resample::kResult],
        GlobalIndex() * kWidth, sums);
}

}  // namespace costd::cuda
