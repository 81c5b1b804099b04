#pragma once

#include <cstdint>

#include "base/error.h"

namespace costd {

[[noreturn]] inline void FailOverflow() {
  Fail(ErrorKind::kTooLarge,
       "a size or count passes 2^63, far more than any memory holds; use smaller dimensions");
}

inline int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) FailOverflow();
  return sum;
}

inline int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) FailOverflow();
  return product;
}

// For a >= 0 and b > 0.
inline int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

inline int64_t RoundUp(int64_t a, int64_t step) { return CheckedMul(CeilDiv(a, step), step); }

}  // namespace costd
