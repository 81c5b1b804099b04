#include <algorithm>

#include "base/checked_math.h"
#include "kernels/cpu/onednn/primitive_kernel.h"

namespace costd::cpu {

// Each group's rows are gathered, multiplied at once, and put back.
KernelPtr MakeGroupedMatMul(const NodeView& op) {
  RequireF32(op);
  const int64_t groups = op.in(1).type.shape[0];
  const int64_t depth = op.in(0).type.shape[1];
  const int64_t choices = op.in(2).type.shape[1];
  const int64_t count = op.in(2).type.elements();
  const int64_t columns = op.out().type.shape[2];
  const bool wide = op.in(2).type.dtype == DType::kI64;
  const bool transposed = op.attrs().Flag("transB");
  const auto run = [=](const KernelBuffers& buffers) {
    std::map<int64_t, Ints> members;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t group = wide ? In<int64_t>(buffers, 2)[i] : In<int32_t>(buffers, 2)[i];
      if (group < 0 || group >= groups) BadInput("index {} is outside {} groups", group, groups);
      members[group].push_back(i);
    }
    auto* rows = reinterpret_cast<float*>(buffers.scratch);
    float* results = rows + count * depth;
    const auto* bias = In<float>(buffers, 3);
    for (const auto& [group, own] : members) {
      for (int64_t i = 0; i < std::ssize(own); ++i) {
        std::copy_n(In<float>(buffers, 0) + own[i] / choices * depth, depth, rows + i * depth);
        std::fill_n(results + i * columns, columns, 0);
        if (bias != nullptr) std::copy_n(bias + group * columns, columns, results + i * columns);
      }
      if (depth > 0) {
        dnnl::error::wrap_c_api(
            dnnl_sgemm('N', transposed ? 'T' : 'N', std::ssize(own), columns, depth, 1, rows, depth,
                       In<float>(buffers, 1) + group * depth * columns,
                       transposed ? depth : columns, 1, results, columns),
            "a oneDNN kernel failed");
      }
      for (int64_t i = 0; i < std::ssize(own); ++i) {
        std::copy_n(results + i * columns, columns, Out<float>(buffers) + own[i] * columns);
      }
    }
  };
  return KernelFrom("sgemm", run, CheckedMul(count, (depth + columns) * SizeOf(DType::kF32)));
}

}  // namespace costd::cpu
