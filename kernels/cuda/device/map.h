#pragma once

#include "kernels/cuda/device/functions.h"

// Chains of elementwise ops, and with no steps, copies and casts.
namespace costd::cuda {

// The CPU's dropout has the same hash, so both drop the same elements.
COSTD_DEVICE uint32_t RandomBits(int64_t position, uint64_t seed) {
  uint32_t bits = static_cast<uint32_t>(position) ^ static_cast<uint32_t>(seed);
  bits = (bits ^ (bits >> 16U)) * 0x85EBCA6BU + static_cast<uint32_t>(seed >> 32U);
  bits = (bits ^ (bits >> 13U)) * 0xC2B2AE35U;
  return (bits ^ (bits >> 16U)) * 0x9E3779B1U;
}

COSTD_OUTLINED float Drawn(Function function, int64_t position, uint64_t seed) {
  const auto uniform = [=](uint64_t with) {
    return static_cast<float>(RandomBits(position, with) >> 8U) * 0x1p-24F;
  };
  if (function == Function::kUniform) return uniform(seed);
  // Box and Muller's.
  return std::sqrt(-2 * std::log(1 - uniform(seed))) *
         std::cos(2 * std::numbers::pi_v<float> * uniform(seed * 0x9E3779B97F4A7C15U));
}

// For kDrop, `a` is the least random number that keeps an element, and `b` scales those kept.
template <typename T, int kWidth>
COSTD_DEVICE void ApplyRandom(const Step& step, int64_t first, uint64_t seed,
                              Vector<T, kWidth>& values) {
  const auto least_kept = static_cast<uint32_t>(step.a);
  const auto scale = static_cast<T>(step.b);
  ForEach<kWidth>([&](int i) {
    if (step.function == Function::kDrop) {
      values[i] = RandomBits(first + i, seed) < least_kept ? 0 : values[i] * scale;
    } else {
      values[i] = Drawn(step.function, first + i, seed);
    }
  });
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Map& map, const Arguments& arguments) {
  const int64_t index = GlobalIndex();
  if (index >= map.space.count) return;
  const auto load = [&](int which) {
    const Operand& operand = map.operands[which];
    return Load<T, kWidth>(arguments.operands[which], operand, OffsetOf(map.space, operand, index));
  };
  Vector<T, kWidth> values = arguments.operands[1] != nullptr ? load(1) : Filled<T, kWidth>(0);
  for (int at = 0; at < map.step_count; ++at) {
    const Step& step = map.steps[at];
    if constexpr (std::is_floating_point_v<T>) {
      if (step.function >= Function::kDrop) {
        ApplyRandom<T, kWidth>(step, index * kWidth, arguments.seed, values);
        continue;
      }
    }
    const T a = Converted<T>(step.a);
    Vector<T, kWidth> seconds = step.operand > 0 ? load(step.operand) : Filled<T, kWidth>(a);
    if (step.function >= Function::kWhere) {
      const Vector<T, kWidth> thirds = load(step.operand + 1);
      ForEach<kWidth>([&](int i) {
        values[i] = step.function == Function::kAddProduct ? values[i] + a * seconds[i] * thirds[i]
                    : values[i] != 0                       ? seconds[i]
                                                           : thirds[i];
      });
      continue;
    }
    if (step.reversed) {
      const Vector<T, kWidth> firsts = seconds;
      seconds = values;
      values = firsts;
    }
    Apply<T, kWidth>(step.function, values, seconds, a, Converted<T>(step.b));
  }
  Store(arguments.operands[0], map.operands[0].dtype, OffsetOf(map.space, map.operands[0], index),
        values);
}

}  // namespace costd::cuda
