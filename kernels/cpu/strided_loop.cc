#include "kernels/cpu/strided_loop.h"

#include <ranges>

#include "base/checked_math.h"

namespace costd::cpu {

StridedLoop::StridedLoop(const Shape& shape, const std::vector<Strides>& operands) {
  for (const int64_t dim : std::views::reverse(MemoryOrder(operands[0]))) {
    if (shape[dim] == 1) continue;
    Axis axis{.size = shape[dim]};
    bool continues_last = !axes_.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      axis.strides[i] = operands[i][dim];
      continues_last =
          continues_last && axis.strides[i] == axes_.back().strides[i] * axes_.back().size;
    }
    if (continues_last) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, {1, 1, 1, 1}});
  blocks_per_row_ = CeilDiv(axes_[0].size, kBlockElements);
  block_count_ = blocks_per_row_;
  for (size_t axis = 1; axis < axes_.size(); ++axis) block_count_ *= axes_[axis].size;
}

}  // namespace costd::cpu
