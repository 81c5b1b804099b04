#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

// Binary ops that have no vector form. No input traps or is undefined: integers wrap, and
// dividing one by zero gives zero.
namespace costd::cpu {

// For sums and products of T: wide, and unsigned so that integers wrap.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <typename T>
T IntegerQuotient(T x, T y) {
  if (y == 0) return 0;
  if (std::is_signed_v<T> && y == static_cast<T>(-1)) return 0 - static_cast<uint64_t>(x);
  return x / y;
}

// With the sign of x.
template <typename T>
T TruncatedRemainder(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    return y == 0 || (std::is_signed_v<T> && y == static_cast<T>(-1)) ? 0 : x % y;
  }
}

// With the sign of y.
template <typename T>
T FlooredRemainder(T x, T y) {
  const T remainder = TruncatedRemainder(x, y);
  if constexpr (std::is_floating_point_v<T>) {
    if (remainder == 0) return std::copysign(remainder, y);
  }
  if constexpr (std::is_signed_v<T>) {
    if (remainder != 0 && (remainder < 0) != (y < 0)) return remainder + y;
  }
  return remainder;
}

template <typename T>
T Power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if constexpr (std::is_signed_v<T>) {
      if (exponent < 0 && base != 1 && base != -1) return 0;
    }
    uint64_t result = 1;
    auto square = static_cast<uint64_t>(base);
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U, square *= square) {
      if ((bits & 1U) != 0) result *= square;
    }
    return static_cast<T>(result);
  }
}

template <typename T>
T ShiftedLeft(T x, T count) {
  const auto bits = static_cast<uint64_t>(count);
  return bits < 64 ? static_cast<T>(static_cast<uint64_t>(x) << bits) : 0;
}

template <typename T>
T ShiftedRight(T x, T count) {
  const auto bits = static_cast<uint64_t>(count);
  return bits < 64 ? x >> bits : x >> 63U >> 1U;
}

}  // namespace costd::cpu
