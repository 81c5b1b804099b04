#include "kernels/cuda/plan/region.h"

#include <algorithm>
#include <numeric>

namespace costd::cuda {

int64_t Region::alignment() const { return std::gcd(skew + place.offset, kGpuAlignment); }

bool Region::StartsVector(int width) const {
  return (dtype == DType::kF32 || IsHalf(dtype) || dtype == DType::kBool) &&
         alignment() >= std::min<int64_t>(16, width * SizeOf(dtype));
}

bool Region::IsDense() const {
  return SameStrides(shape, strides, DenseStrides(shape, MemoryOrder(strides)));
}

Region Region::BroadcastTo(const Shape& target) const {
  return {dtype, target, BroadcastStrides(shape, strides, target), place, skew};
}

Region Region::Narrowed(int64_t dim, int64_t start, int64_t length) const {
  Region part = *this;
  part.shape[dim] = length;
  part.place.offset += start * strides[dim] * SizeOf(dtype);
  return part;
}

Region Region::Transposed() const {
  Region swapped = *this;
  std::swap(swapped.shape[rank() - 2], swapped.shape.back());
  std::swap(swapped.strides[rank() - 2], swapped.strides.back());
  return swapped;
}

Region Region::WithDimAt(int64_t dim, int64_t repeats) const {
  Region wider = *this;
  wider.shape.insert(wider.shape.begin() + dim, repeats);
  wider.strides.insert(wider.strides.begin() + dim, 0);
  return wider;
}

Region Region::PerChannel(int64_t rank) const {
  Region column = *this;
  column.shape.resize(rank - 1, 1);
  column.strides.resize(rank - 1, 0);
  return column;
}

std::optional<Region> Region::Reshaped(const Shape& target) const {
  std::optional<Strides> same = ReshapeStrides(shape, strides, target);
  if (!same) return std::nullopt;
  return Region{dtype, target, std::move(*same), place, skew};
}

}  // namespace costd::cuda
