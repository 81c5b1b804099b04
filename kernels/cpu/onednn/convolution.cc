#include "kernels/cpu/onednn/primitive_kernel.h"
#include "runtime/ops/window.h"

namespace costd::cpu {
MemoryDesc ConvolutionWeights(Shape shape, int64_t groups, bool transposed,
                              dnnl::memory::data_type type) {
  shape[0] /= groups;
  if (groups > 1) shape.insert(shape.begin(), groups);
  Strides strides = RowMajorStrides(shape);
  if (transposed) {
    const size_t first = groups > 1 ? 1 : 0;
    std::swap(shape[first], shape[first + 1]);
    std::swap(strides[first], strides[first + 1]);
  }
  return Dense(shape, strides, type);
}

KernelPtr MakeConvolution(const NodeView& op) {
  RequireF32(op);
  const bool transposed = op.node.op == "ConvTranspose";
  const Window window = Window::Of(op.attrs());
  const MemoryDesc input = ChannelsLast(op.in(0).type.shape);
  const MemoryDesc output = ChannelsLast(op.out().type.shape);
  const MemoryDesc weights =
      ConvolutionWeights(op.in(1).type.shape, op.attrs().Int("group"), transposed);
  const MemoryDesc bias = op.node.HasInput(2) ? RowMajor(op.in(2).type.shape) : MemoryDesc();
  const auto describe = [&]<typename Primitive>(dnnl::algorithm kind) -> dnnl::primitive_desc {
    return typename Primitive::primitive_desc(
        Engine(), kInference, kind, input, AnyLayout(weights.get_dims()), bias, output,
        window.strides, DilationGaps(window.dilations), window.pad_begin, window.pad_end,
        PrimitiveAttributes(op.node, output));
  };
  auto kernel = std::make_unique<PrimitiveKernel>(
      op,
      transposed
          ? describe.operator()<dnnl::deconvolution_forward>(dnnl::algorithm::deconvolution_direct)
          : describe.operator()<dnnl::convolution_forward>(dnnl::algorithm::convolution_direct));
  kernel->PassWeights(weights);
  kernel->Pass(DNNL_ARG_BIAS, 2, bias);
  return kernel;
}

}  // namespace costd::cpu
