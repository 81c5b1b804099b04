#pragma once

#include <cmath>
#include <numbers>

#include "kernels/cuda/device/access.h"

// The elementwise functions. They agree with the CPU's on NaN, on integers that overflow, and on
// division by zero.
namespace costd::cuda {

template <typename T>
COSTD_DEVICE bool IsNan(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(x);
  } else {
    return false;
  }
}

template <typename T>
COSTD_DEVICE bool IsNegative(T x) {
  if constexpr (std::is_signed_v<T>) {
    return x < 0;
  } else {
    return false;
  }
}

// Unsigned for integers, so that they wrap.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
COSTD_DEVICE T Folded(Fold fold, T x, T y) {
  if (fold == Fold::kSum) return static_cast<Wrapping<T>>(x) + static_cast<Wrapping<T>>(y);
  if (fold == Fold::kProduct) return static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(y);
  return (fold == Fold::kMax ? x > y : x < y) || IsNan(x) ? x : y;
}

template <typename T>
COSTD_DEVICE T Neutral(Fold fold) {
  using Limits = std::numeric_limits<T>;
  if (fold == Fold::kSum || fold == Fold::kProduct) return fold == Fold::kSum ? 0 : 1;
  if constexpr (std::is_floating_point_v<T>) {
    return fold == Fold::kMax ? -Limits::infinity() : Limits::infinity();
  } else {
    return fold == Fold::kMax ? Limits::min() : Limits::max();
  }
}

template <typename T>
COSTD_DEVICE T Clipped(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <typename T>
COSTD_DEVICE T Sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <typename T>
COSTD_DEVICE T Softplus(T x) {
  return (x < 0 ? 0 : x) + std::log1p(std::exp(-std::abs(x)));
}

// The chance that a standard normal variable is below x.
template <typename T>
COSTD_DEVICE T NormalBelow(T x) {
  return (1 + std::erf(x * static_cast<T>(1 / std::numbers::sqrt2))) / 2;
}

// The same by the tanh form is Sigmoid(TanhGate(x, 1) * x), and the gate's slope is TanhGate(x, 3).
template <typename T>
COSTD_DEVICE T TanhGate(T x, int multiple) {
  return static_cast<T>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi) *
         (1 + multiple * static_cast<T>(0.044715) * x * x);
}

template <typename T>
COSTD_DEVICE T Slope(Function function, T x, T a, T b) {
  using enum Function;
  if (function == kEluSlope) return x > 0 ? 1 : a * std::exp(x);
  if (function == kHardSigmoidSlope) return a * x + b > 0 && a * x + b < 1 ? a : 0;
  if (function == kHardSwishSlope) return x <= -3 ? 0 : x >= 3 ? 1 : x / 3 + static_cast<T>(0.5);
  if (function == kLeakyReluSlope) return x > 0 ? 1 : a;
  if (function == kSigmoidSlope) return x * (1 - x);
  if (function == kTanhSlope) return 1 - x * x;
  if (function == kMishSlope) {
    const T gate = std::tanh(Softplus(x));
    return gate + x * (1 - gate * gate) * Sigmoid(x);
  }
  const T gate = Sigmoid(TanhGate(x, 1) * x);
  return gate + x * gate * (1 - gate) * TanhGate(x, 3);
}

template <typename T>
COSTD_DEVICE T IntegerPower(T base, T exponent) {
  if (IsNegative(exponent) && base != 1 && base != static_cast<T>(-1)) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U, square *= square) {
    if ((bits & 1U) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <typename T>
COSTD_DEVICE T OfIntegers(Function function, T x, T y) {
  using enum Function;
  const auto bits = static_cast<uint64_t>(x);
  const auto count = static_cast<uint64_t>(y);
  const bool by_minus_one = IsNegative(y) && y == static_cast<T>(-1);
  // clang-format off
  switch (function) {
    case kAbs: return IsNegative(x) ? 0 - bits : bits;
    case kAnd: return x & y;
    case kBitwiseNot: return ~x;
    case kDiv: return y == 0 ? 0 : by_minus_one ? static_cast<T>(0 - bits) : x / y;
    case kNeg: return 0 - bits;
    case kNot: return x == 0;
    case kOr: return x | y;
    case kPow: return IntegerPower(x, y);
    case kShiftLeft: return count < 64 ? bits << count : 0;
    case kShiftRight: return count < 64 ? x >> count : x >> 63U >> 1U;
    case kXor: return x ^ y;
    default: break;
  }
  // clang-format on
  const T rest = y == 0 || by_minus_one ? 0 : x % y;
  return function == kMod && rest != 0 && IsNegative(rest) != IsNegative(y) ? rest + y : rest;
}

template <typename T>
COSTD_DEVICE T OfFloats(Function function, T x, T y, T a, T b) {
  using enum Function;
  // clang-format off
  switch (function) {
    case kAbs: return std::abs(x);
    case kAcos: return std::acos(x);
    case kAcosh: return std::acosh(x);
    case kAsin: return std::asin(x);
    case kAsinh: return std::asinh(x);
    case kAtan: return std::atan(x);
    case kAtanh: return std::atanh(x);
    case kCeil: return std::ceil(x);
    case kCelu: return x <= 0 ? a * std::expm1(x / a) : x;
    case kCos: return std::cos(x);
    case kCosh: return std::cosh(x);
    case kCube: return x * x * x;
    case kElu: return x <= 0 ? a * std::expm1(x) : x;
    case kErf: return std::erf(x);
    case kExp: return std::exp(x);
    case kExpm1: return std::expm1(x);
    case kFloor: return std::floor(x);
    case kFmod: return std::fmod(x, y);
    case kHardSigmoid: return Clipped<T>(a * x + b, 0, 1);
    case kHardSwish: return x * Clipped<T>(x / 6 + static_cast<T>(0.5), 0, 1);
    case kIsInf: return x == a || x == b;
    case kIsNaN: return std::isnan(x);
    case kLeakyRelu: return x < 0 ? a * x : x;
    case kLog: return std::log(x);
    case kLog1p: return std::log1p(x);
    case kMish: return x * std::tanh(Softplus(x));
    case kNeg: return -x;
    case kPow: return std::pow(x, y);
    case kReciprocal: return 1 / x;
    case kRound: return std::nearbyint(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kSelu: return b * (x <= 0 ? a * std::expm1(x) : x);
    case kShrink: return x < -a ? x + b : x > a ? x - b : 0;
    case kSin: return std::sin(x);
    case kSinh: return std::sinh(x);
    case kSoftplus: return Softplus(x);
    case kSoftsign: return x / (1 + std::abs(x));
    case kSqrt: return std::sqrt(x);
    case kSquare: return x * x;
    case kTan: return std::tan(x);
    case kTanh: return std::tanh(x);
    case kThresholdedRelu: return x > a ? x : 0;
    case kMod: break;
    default: return Slope(function, x, a, b);
  }
  // clang-format on
  const T rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(rest, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

template <typename T>
COSTD_OUTLINED T ApplyRare(Function function, T x, T y, T a, T b) {
  using enum Function;
  // clang-format off
  switch (function) {
    case kEqual: return x == y;
    case kGreater: return x > y;
    case kGreaterOrEqual: return x >= y;
    case kLess: return x < y;
    case kLessOrEqual: return x <= y;
    case kMax: return Folded(Fold::kMax, x, y);
    case kMin: return Folded(Fold::kMin, x, y);
    case kPRelu: return IsNegative(x) ? Folded(Fold::kProduct, x, y) : x;
    case kSign: return x > 0 ? 1 : IsNegative(x) ? static_cast<T>(-1) : x;
    default: break;
  }
  // clang-format on
  if constexpr (std::is_floating_point_v<T>) {
    return OfFloats(function, x, y, a, b);
  } else {
    return OfIntegers(function, x, y);
  }
}

// The functions that models spend their time in are chosen once for a whole vector.
template <typename T, int kWidth>
COSTD_DEVICE void Apply(Function function, Vector<T, kWidth>& values,
                        const Vector<T, kWidth>& seconds, T a, T b) {
  using enum Function;
  const auto each = [&](const auto& of) {
    ForEach<kWidth>([&](int i) { values[i] = of(values[i], seconds[i]); });
  };
  if (function == kAdd) return each([](T x, T y) { return Folded(Fold::kSum, x, y); });
  if (function == kMul) return each([](T x, T y) { return Folded(Fold::kProduct, x, y); });
  if (function == kSub)
    return each([](T x, T y) -> T { return Wrapping<T>(x) - static_cast<Wrapping<T>>(y); });
  if (function == kRelu) return each([](T x, T) -> T { return IsNegative(x) ? 0 : x; });
  if (function == kSecond) return each([](T, T y) { return y; });
  if constexpr (std::is_floating_point_v<T>) {
    if (function == kGelu) return each([](T x, T) { return x * NormalBelow(x); });
    if (function == kSwish) return each([=](T x, T) { return x * Sigmoid(a * x); });
    if (function == kClip) return each([=](T x, T) { return Clipped(x, a, b); });
    if (function == kClipSlope) return each([=](T x, T) -> T { return x > a && x < b; });
    if (function == kDiv) return each([](T x, T y) { return x / y; });
    if (function == kSigmoid) return each([](T x, T) { return Sigmoid(x); });
    if (function == kGeluTanh) return each([](T x, T) { return x * Sigmoid(TanhGate(x, 1) * x); });
    if (function == kGeluSlope) {
      constexpr auto kPeak = static_cast<T>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
      return each([=](T x, T) { return NormalBelow(x) + x * kPeak * std::exp(-x * x / 2); });
    }
    if (function == kSwishSlope) {
      return each([=](T x, T) {
        const T gate = Sigmoid(a * x);
        return gate + a * x * gate * (1 - gate);
      });
    }
  }
  return each([=](T x, T y) { return ApplyRare(function, x, y, a, b); });
}

}  // namespace costd::cuda
