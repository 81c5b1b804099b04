// Turns a function of vectors into a Row. Highway includes this once for each instruction set.
#if defined(COSTD_SIMD_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef COSTD_SIMD_LOOPS_INL_H
#undef COSTD_SIMD_LOOPS_INL_H
#else
#define COSTD_SIMD_LOOPS_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <utility>

#include "kernels/cpu/simd/rows.h"

HWY_BEFORE_NAMESPACE();
namespace costd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// What a function of vectors gets beside its operands.
template <typename T>
struct Lanes {
  using Scalar = T;
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;

  Tag d;
  // The op's parameters.
  T a;
  T b;

  HWY_INLINE Vector operator()(double value) const { return hn::Set(d, static_cast<T>(value)); }

  // Applies a scalar function to each lane.
  template <typename Function>
  HWY_INLINE Vector Each(const Function& function, Vector x, Vector y) const {
    std::array<T, hn::MaxLanes(Tag())> left;
    std::array<T, hn::MaxLanes(Tag())> right;
    hn::StoreU(x, d, left.data());
    hn::StoreU(y, d, right.data());
    for (size_t i = 0; i < hn::Lanes(d); ++i) left[i] = function(left[i], right[i]);
    return hn::LoadU(d, left.data());
  }
  template <typename Function>
  HWY_INLINE Vector Each(const Function& function, Vector x) const {
    return Each([&](T value, T /*same*/) { return function(value); }, x, x);
  }
};

template <typename D>
HWY_INLINE hn::Vec<D> LoadSome(D d, const void* row, size_t index, size_t count) {
  const auto* first = static_cast<const hn::TFromD<D>*>(row) + index;
  return count == hn::Lanes(d) ? hn::LoadU(d, first) : hn::LoadN(d, first, count);
}

template <typename D>
HWY_INLINE void StoreSome(hn::Vec<D> vector, D d, void* row, size_t index, size_t count) {
  auto* first = static_cast<hn::TFromD<D>*>(row) + index;
  if (count == hn::Lanes(d)) {
    hn::StoreU(vector, d, first);
  } else {
    hn::StoreN(vector, d, first, count);
  }
}

// Calls step(index, count) for whole vectors, then for what is left.
template <typename D, typename Step>
HWY_INLINE void ForEachVector(D d, size_t length, const Step& step) {
  size_t index = 0;
  for (; index + hn::Lanes(d) <= length; index += hn::Lanes(d)) step(index, hn::Lanes(d));
  if (index < length) step(index, length - index);
}

// A function that gives a mask makes a row of bools.
template <typename T, typename Function, bool kGivesMask, size_t... kInput>
void MapRow(const void* const* inputs, void* output, size_t length, const RowParameters& values) {
  const Lanes<T> lanes{{}, static_cast<T>(values.a), static_cast<T>(values.b)};
  const std::array rows = {inputs[kInput]...};
  ForEachVector(lanes.d, length, [&](size_t index, size_t count) HWY_ATTR {
    const auto result = Function{}(lanes, LoadSome(lanes.d, rows[kInput], index, count)...);
    if constexpr (kGivesMask) {
      const hn::RebindToUnsigned<decltype(lanes.d)> words;
      const hn::Rebind<uint8_t, decltype(lanes.d)> bytes;
      const auto ones = hn::IfThenElseZero(hn::RebindMask(words, result), hn::Set(words, 1));
      if constexpr (sizeof(T) == 1) {
        StoreSome(ones, bytes, output, index, count);
      } else {
        StoreSome(hn::TruncateTo(bytes, ones), bytes, output, index, count);
      }
    } else {
      StoreSome(result, lanes.d, output, index, count);
    }
  });
}

// Which compute types an op has rows for.
inline constexpr unsigned kFloats = 1;
inline constexpr unsigned kSigned = 2;
inline constexpr unsigned kUnsigned = 4;
inline constexpr unsigned kBools = 8;
inline constexpr unsigned kIntegers = kSigned | kUnsigned;
inline constexpr unsigned kNumbers = kFloats | kIntegers;
inline constexpr unsigned kAll = kNumbers | kBools;

// Calls `make` with a zero of the type for `dtype`, if that is among `kTypes`.
template <unsigned kTypes, typename Make>
auto ForType(DType dtype, const Make& make) -> typename Make::Result {
  if constexpr ((kTypes & kFloats) != 0) {
    if (dtype == DType::kF32) return make(float{});
    if (dtype == DType::kF64) return make(double{});
  }
  if constexpr ((kTypes & kSigned) != 0) {
    if (dtype == DType::kI64) return make(int64_t{});
  }
  if constexpr ((kTypes & kUnsigned) != 0) {
    if (dtype == DType::kU64) return make(uint64_t{});
  }
  if constexpr ((kTypes & kBools) != 0) {
    if (dtype == DType::kBool) return make(uint8_t{});
  }
  return nullptr;
}

template <typename Function, bool kGivesMask, size_t... kInput>
struct MakeMapRow {
  using Result = Row;
  template <typename T>
  Row operator()(T /*zero*/) const {
    return MapRow<T, Function, kGivesMask, kInput...>;
  }
};

// Offered each op in turn, it keeps the row for the one that is wanted.
class RowFinder {
 public:
  RowFinder(std::string_view name, DType dtype) : name_(name), dtype_(dtype) {}

  template <unsigned kTypes = kFloats, typename Function>
  void Unary(std::string_view name, Function /*function*/) {
    Offer<kTypes>(name, MakeMapRow<Function, false, 0>());
  }
  template <unsigned kTypes = kFloats, typename Function>
  void Test(std::string_view name, Function /*function*/) {
    Offer<kTypes>(name, MakeMapRow<Function, true, 0>());
  }
  template <unsigned kTypes, typename Function>
  void Binary(std::string_view name, Function /*function*/) {
    Offer<kTypes>(name, MakeMapRow<Function, false, 0, 1>());
  }
  template <unsigned kTypes, typename Function>
  void Comparison(std::string_view name, Function /*function*/) {
    Offer<kTypes>(name, MakeMapRow<Function, true, 0, 1>());
  }
  template <unsigned kTypes, typename Make>
  void Offer(std::string_view name, const Make& make) {
    if (name == name_ && found_ == nullptr) found_ = ForType<kTypes>(dtype_, make);
  }

  Row found() const { return found_; }

 private:
  std::string_view name_;
  DType dtype_;
  Row found_ = nullptr;
};

}  // namespace costd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
