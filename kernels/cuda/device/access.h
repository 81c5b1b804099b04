#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <limits>
#include <type_traits>

#include "kernels/cuda/device/threads.h"

// Finding elements, and reading and writing them in any type. The type is the same for all
// threads, so choosing it at run time costs a GPU little.
namespace costd::cuda {

template <typename T, int kWidth>
using Vector = std::array<T, kWidth>;

// Leaves the quotient in `index`, and gives the remainder.
COSTD_DEVICE int64_t SplitOff(int64_t& index, const Divisor& divisor) {
  const int64_t whole = index;
  if (whole < int64_t{1} << 31) {
    const auto narrow = static_cast<uint32_t>(whole);
    const auto high = static_cast<uint32_t>(uint64_t{narrow} * divisor.magic >> 32U);
    index = (high + narrow) >> divisor.shift;
  } else {
    index = whole / divisor.value;
  }
  return whole - index * divisor.value;
}

COSTD_DEVICE int64_t OffsetOf(const Space& space, const Operand& operand, int64_t index) {
  int64_t offset = 0;
  for (int dim = 0; dim < space.rank - 1; ++dim)
    offset += SplitOff(index, space.dims[dim]) * operand.strides[dim];
  return offset + index * operand.strides[space.rank - 1];
}

// As runtime/ir/convert.h does it.
template <typename To, typename From>
COSTD_DEVICE To Converted(From value) {
  if constexpr (std::is_same_v<From, __half>) {
    return Converted<To>(__half2float(value));
  } else if constexpr (std::is_same_v<From, __nv_bfloat16>) {
    return Converted<To>(__bfloat162float(value));
  } else if constexpr (std::is_same_v<To, __half>) {
    return __float2half(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, __nv_bfloat16>) {
    return __float2bfloat16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Wide = std::conditional_t<std::is_same_v<To, uint64_t>, uint64_t, int64_t>;
    using Limits = std::numeric_limits<Wide>;
    if (value <= static_cast<From>(Limits::min())) return static_cast<To>(Limits::min());
    if (value < static_cast<From>(Limits::max())) return static_cast<To>(static_cast<Wide>(value));
    return value > 0 ? static_cast<To>(Limits::max()) : 0;
  } else {
    return static_cast<To>(value);
  }
}

// What one instruction moves, or two for eight floats.
template <typename Stored, int kWidth>
struct alignas(sizeof(Stored) * kWidth < 16 ? sizeof(Stored) * kWidth : 16) Packet {
  Vector<Stored, kWidth> elements;
};

// Calls `visit` with a value of the stored type. Vectors are only of the first four.
template <bool kAnyType, typename Visit>
COSTD_DEVICE void WithStoredType(DType dtype, const Visit& visit) {
  if (dtype == DType::kF32) return visit(float{});
  if (dtype == DType::kBF16) return visit(__nv_bfloat16{});
  if (dtype == DType::kF16) return visit(__half{});
  if constexpr (kAnyType) {
    if (dtype == DType::kI64) return visit(int64_t{});
    if (dtype == DType::kI32) return visit(int32_t{});
    if (dtype == DType::kF64) return visit(double{});
    if (dtype == DType::kI8) return visit(int8_t{});
    if (dtype == DType::kI16) return visit(int16_t{});
    if (dtype == DType::kU8) return visit(uint8_t{});
    if (dtype == DType::kU16) return visit(uint16_t{});
    if (dtype == DType::kU32) return visit(uint32_t{});
    if (dtype == DType::kU64) return visit(uint64_t{});
  }
  return visit(bool{});
}

template <typename T, int kWidth>
COSTD_DEVICE Vector<T, kWidth> Filled(T value) {
  Vector<T, kWidth> values;
  COSTD_UNROLL
  for (int i = 0; i < kWidth; ++i) values[i] = value;
  return values;
}

template <typename T, int kWidth, bool kAnyType>
COSTD_DEVICE Vector<T, kWidth> LoadPacket(const std::byte* data, DType dtype, int64_t offset) {
  Vector<T, kWidth> values;
  WithStoredType<kAnyType>(dtype, [&](auto zero) {
    using Stored = decltype(zero);
    const auto* first = data + offset * static_cast<int64_t>(sizeof(Stored));
    const auto packet = *Aligned(reinterpret_cast<const Packet<Stored, kWidth>*>(first));
    COSTD_UNROLL
    for (int i = 0; i < kWidth; ++i) values[i] = Converted<T>(packet.elements[i]);
  });
  return values;
}

template <bool kAnyType, typename T, size_t kWidth>
COSTD_DEVICE void StorePacket(std::byte* data, DType dtype, int64_t offset,
                              const std::array<T, kWidth>& values) {
  WithStoredType<kAnyType>(dtype, [&](auto zero) {
    using Stored = decltype(zero);
    Packet<Stored, kWidth> packet;
    COSTD_UNROLL
    for (size_t i = 0; i < kWidth; ++i) packet.elements[i] = Converted<Stored>(values[i]);
    auto* first = data + offset * static_cast<int64_t>(sizeof(Stored));
    *Aligned(reinterpret_cast<Packet<Stored, kWidth>*>(first)) = packet;
  });
}

// The rarer types are kept out of line, or they would be most of every kernel's code.
template <typename T>
COSTD_OUTLINED T LoadRare(const std::byte* data, DType dtype, int64_t offset) {
  return LoadPacket<T, 1, true>(data, dtype, offset)[0];
}

template <typename T>
COSTD_OUTLINED void StoreRare(std::byte* data, DType dtype, int64_t offset, T value) {
  StorePacket<true>(data, dtype, offset, Vector<T, 1>{value});
}

template <typename T>
COSTD_DEVICE bool IsCommon(DType dtype) {
  return std::is_same_v<T, float> &&
         (dtype == DType::kF32 || dtype == DType::kBF16 || dtype == DType::kF16);
}

template <typename T, int kWidth = 1>
COSTD_DEVICE Vector<T, kWidth> Load(const std::byte* data, DType dtype, int64_t offset) {
  if constexpr (kWidth == 1) {
    if (!IsCommon<T>(dtype)) return {LoadRare<T>(data, dtype, offset)};
  }
  return LoadPacket<T, kWidth, false>(data, dtype, offset);
}

template <typename T, int kWidth>
COSTD_DEVICE Vector<T, kWidth> Load(const std::byte* data, const Operand& operand, int64_t offset) {
  if constexpr (kWidth > 1) {
    if (operand.repeats) return Filled<T, kWidth>(Load<T>(data, operand.dtype, offset)[0]);
  }
  return Load<T, kWidth>(data, operand.dtype, offset);
}

template <typename T, size_t kWidth>
COSTD_DEVICE void Store(std::byte* data, DType dtype, int64_t offset,
                        const std::array<T, kWidth>& values) {
  if constexpr (kWidth == 1) {
    if (!IsCommon<T>(dtype)) return StoreRare(data, dtype, offset, values[0]);
  }
  return StorePacket<false>(data, dtype, offset, values);
}

// Calls body(i) for each element of a vector.
template <int kWidth, typename Body>
COSTD_DEVICE void ForEach(const Body& body) {
  COSTD_UNROLL
  for (int i = 0; i < kWidth; ++i) body(i);
}

}  // namespace costd::cuda
