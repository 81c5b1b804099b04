#include "kernels/cpu/onednn/primitive_kernel.h"
#include "runtime/ops/window.h"

namespace costd::cpu {

KernelPtr MakePool(const NodeView& op) {
  RequireF32(op);
  dnnl::algorithm kind = dnnl::algorithm::pooling_max;
  if (op.node.op == "AveragePool") {
    kind = op.attrs().Flag("count_include_pad") ? dnnl::algorithm::pooling_avg_include_padding
                                                : dnnl::algorithm::pooling_avg_exclude_padding;
  }
  const Window window = Window::Of(op.attrs());
  return std::make_unique<PrimitiveKernel>(
      op,
      dnnl::pooling_forward::primitive_desc(
          Engine(), kInference, kind, ChannelsLast(op.in(0).type.shape),
          ChannelsLast(op.out().type.shape), window.strides, window.kernel,
          DilationGaps(window.dilations), window.pad_begin, window.pad_end, PrimitiveAttributes()));
}

}  // namespace costd::cpu
