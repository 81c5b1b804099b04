#include "runtime/ir/shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/checked_math.h"

namespace costd {

int64_t Product(std::span<const int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, CheckedMul);
}

int64_t Product(const Shape& shape, int64_t begin, int64_t end) {
  return Product(std::span(shape).subspan(begin, end - begin));
}

std::string ToString(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::to_string(fmt::join(shape, "x"));
}

Ints Iota(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto dim = result.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*dim != other && *dim != 1 && other != 1) {
      BadInput("shapes {} and {} do not broadcast", ToString(a), ToString(b));
    }
    if (*dim == 1) *dim = other;
    ++dim;
  }
  return result;
}

bool BroadcastsTo(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t a, int64_t b) { return a == b || a == 1; });
}

int64_t TensorType::bytes() const { return CheckedMul(elements(), SizeOf(dtype)); }

void TensorType::Validate() const {
  if (rank() > kMaxRank) BadInput("a tensor has rank {}; the limit is {}", rank(), kMaxRank);
  constexpr double kMaxBytes = 0x1p60;
  auto span = static_cast<double>(SizeOf(dtype));
  for (const int64_t dim : shape) {
    if (dim < 0) BadInput("shape {} has a negative dimension", ToString(shape));
    span *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  if (span > kMaxBytes) {
    Fail(ErrorKind::kTooLarge, "{} is too big for any memory; use smaller dimensions",
         ToString(*this));
  }
}

std::string ToString(const TensorType& type) {
  return fmt::format("{}[{}]", Name(type.dtype), fmt::join(type.shape, "x"));
}

Strides DenseStrides(const Shape& shape, const Ints& order) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    strides[*dim] = stride;
    stride *= std::max<int64_t>(shape[*dim], 1);
  }
  return strides;
}

Strides RowMajorStrides(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (size_t dim = shape.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * std::max<int64_t>(shape[dim], 1);
  return strides;
}

Ints ChannelsLastOrder(int64_t rank) {
  Ints order = Iota(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Strides ChannelsLastStrides(const Shape& shape) {
  return DenseStrides(shape, ChannelsLastOrder(std::ssize(shape)));
}

Ints MemoryOrder(const Strides& strides) {
  Ints order = Iota(std::ssize(strides));
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  return order;
}

bool SameStrides(const Shape& shape, const Strides& a, const Strides& b) {
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && a[dim] != b[dim]) return false;
  }
  return true;
}

Strides BroadcastStrides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides result(target.size(), 0);
  const size_t added = target.size() - shape.size();
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] != 1) result[added + dim] = strides[dim];
  }
  return result;
}

std::optional<Strides> ReshapeStrides(const Shape& from, const Strides& strides, const Shape& to) {
  Strides result = RowMajorStrides(to);
  if (Product(to) == 0) return result;
  // From the innermost dim out, deal each evenly spaced run of elements to the new dims.
  int64_t next = std::ssize(from) - 1;
  int64_t run_left = 1;
  int64_t stride = 1;
  for (int64_t dim = std::ssize(to) - 1; dim >= 0; --dim) {
    if (to[dim] == 1) continue;
    for (; run_left % to[dim] != 0; --next) {
      if (from[next] == 1) continue;
      if (run_left == 1) stride = strides[next];
      if (strides[next] != stride * run_left) return std::nullopt;
      run_left *= from[next];
    }
    result[dim] = stride;
    stride *= to[dim];
    run_left /= to[dim];
  }
  return result;
}

}  // namespace costd
