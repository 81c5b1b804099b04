#pragma once

#include "kernels/cuda/device/functions.h"

// Reductions, running totals and extrema.
namespace costd::cuda {

// One thread's share of one result, or of a vector of them.
template <typename T, int kWidth>
COSTD_DEVICE Vector<T, kWidth> FoldTerms(const Reduce& reduce, const Arguments& arguments,
                                         int64_t result, int64_t first) {
  Vector<T, kWidth> totals = Filled<T, kWidth>(Neutral<T>(reduce.fold));
  if (result >= reduce.kept.count) return totals;
  std::array<int64_t, Reduce::kOperands> starts{};
  ForEach<Reduce::kOperands>([&](int which) {
    if (arguments.operands[which] != nullptr)
      starts[which] = OffsetOf(reduce.kept, reduce.along_kept[which], result);
  });
  for (int64_t at = first; at < reduce.reduced.count; at += reduce.lanes * reduce.parts) {
    const auto load = [&](int which) {
      return Load<T, kWidth>(
          arguments.operands[which],
          reduce.by_columns ? reduce.along_kept[which] : reduce.along_reduced[which],
          starts[which] + OffsetOf(reduce.reduced, reduce.along_reduced[which], at));
    };
    Vector<T, kWidth> terms = load(Reduce::kValue);
    const auto multiply = [&](const Vector<T, kWidth>& by) {
      ForEach<kWidth>([&](int i) { terms[i] = Folded(Fold::kProduct, terms[i], by[i]); });
    };
    if (arguments.operands[Reduce::kCentre] != nullptr) {
      const Vector<T, kWidth> centres = load(Reduce::kCentre);
      ForEach<kWidth>([&](int i) { terms[i] -= centres[i]; });
    }
    if (reduce.squares) multiply(terms);
    if (arguments.operands[Reduce::kFactor] != nullptr) multiply(load(Reduce::kFactor));
    if (arguments.operands[Reduce::kSecondFactor] != nullptr) multiply(load(Reduce::kSecondFactor));
    ForEach<kWidth>([&](int i) { totals[i] = Folded(reduce.fold, totals[i], terms[i]); });
  }
  return totals;
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Reduce& reduce, const Arguments& arguments) {
  const int slots = kBlockThreads / reduce.lanes;
  const int slot = reduce.by_columns ? ThreadIndex() % slots : ThreadIndex() / reduce.lanes;
  const int lane = reduce.by_columns ? ThreadIndex() / slots : ThreadIndex() % reduce.lanes;
  const int64_t part = static_cast<uint32_t>(BlockIndex()) % reduce.parts;
  const int64_t result = int64_t{static_cast<uint32_t>(BlockIndex()) / reduce.parts} * slots + slot;
  Vector<T, kWidth> totals =
      FoldTerms<T, kWidth>(reduce, arguments, result, part * reduce.lanes + lane);

  const auto combine = [&](T x, T y) { return Folded(reduce.fold, x, y); };
  if (!reduce.by_columns) {
    ForEach<kWidth - 1>([&](int i) { totals[0] = combine(totals[0], totals[i + 1]); });
    totals[0] = AcrossLanes(totals[0], reduce.lanes, combine);
  } else if (reduce.lanes > 1) {
    COSTD_SHARED std::array<Vector<T, kWidth>, kBlockThreads> of_threads;
    of_threads[ThreadIndex()] = totals;
    SyncBlock();
    for (int other = 1; lane == 0 && other < reduce.lanes; ++other) {
      ForEach<kWidth>(
          [&](int i) { totals[i] = combine(totals[i], of_threads[other * slots + slot][i]); });
    }
  }
  if (lane != 0 || result >= reduce.kept.count) return;
  ForEach<kWidth>([&](int i) { totals[i] /= static_cast<T>(reduce.divisor); });
  const Operand& target = reduce.along_kept[Reduce::kResult];
  const int64_t offset = OffsetOf(reduce.kept, target, result) + part * reduce.part_stride;
  if (reduce.by_columns) {
    Store(arguments.operands[Reduce::kResult], target.dtype, offset, totals);
  } else {
    Store(arguments.operands[Reduce::kResult], target.dtype, offset, Vector<T, 1>{totals[0]});
  }
}

template <typename T>
COSTD_DEVICE void Accumulate(const Scan& scan, const Arguments& arguments) {
  // Halves and floats are summed in f64, as on the CPU.
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const int64_t line = GlobalIndex();
  if (line >= scan.lines.count) return;
  const int64_t to = OffsetOf(scan.lines, scan.operands[0], line);
  const int64_t from = OffsetOf(scan.lines, scan.operands[1], line);
  auto total = Neutral<Total>(scan.fold);
  for (int64_t i = 0; i < scan.length; ++i) {
    const int64_t at = scan.reverse ? scan.length - 1 - i : i;
    const Total next = Folded(
        scan.fold, total,
        Load<Total>(arguments.operands[1], scan.operands[1].dtype, from + at * scan.strides[1])[0]);
    Store(arguments.operands[0], scan.operands[0].dtype, to + at * scan.strides[0],
          Vector<Total, 1>{scan.exclusive ? total : next});
    total = next;
  }
}

template <typename T>
COSTD_DEVICE void FindExtremum(const Scan& scan, const Arguments& arguments) {
  const int64_t line = GlobalIndex() / kWarpThreads;
  const int lane = ThreadIndex() % kWarpThreads;
  const bool active = line < scan.lines.count;
  const int64_t from = active ? OffsetOf(scan.lines, scan.operands[1], line) : 0;
  T top = 0;
  int64_t best = -1;
  const auto consider = [&](T value, int64_t position) {
    const bool beats = (scan.fold == Fold::kMax ? value > top : value < top) ||
                       (value == top && (position > best) == scan.reverse);
    if (position < 0 || (best >= 0 && !beats)) return;
    top = value;
    best = position;
  };
  for (int64_t i = lane; active && i < scan.length; i += kWarpThreads)
    consider(Load<T>(arguments.operands[1], scan.operands[1].dtype, from + i * scan.strides[1])[0],
             i);
  for (int mask = 1; mask < kWarpThreads; mask *= 2) {
    const T value = ShuffleXor(top, mask);
    consider(value, ShuffleXor(best, mask));
  }
  if (active && lane == 0) {
    Store(arguments.operands[0], DType::kI64, OffsetOf(scan.lines, scan.operands[0], line),
          Vector<int64_t, 1>{best});
  }
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Scan& scan, const Arguments& arguments) {
  if (scan.fold == Fold::kMax || scan.fold == Fold::kMin) {
    FindExtremum<T>(scan, arguments);
  } else {
    Accumulate<T>(scan, arguments);
  }
}

}  // namespace costd::cuda
