// Norms and softmax.

#include "kernels/cpu/onednn/primitive_kernel.h"

namespace costd::cpu {
namespace {

using Flags = dnnl::normalization_flags;

float Epsilon(const NodeView& op) { return static_cast<float>(op.attrs().Float("epsilon")); }

// As [batch, channels, positions, 1]: the tuned kernels want four dims.
MemoryDesc Planes(const Value& value) {
  const Shape& shape = value.type.shape;
  const Shape planes = {shape[0], shape[1], Product(shape, 2, value.type.rank()), 1};
  return IsChannelsLast(value) ? ChannelsLast(planes) : RowMajor(planes);
}

MemoryDesc Rows(const Value& value, int64_t length) {
  return RowMajor({value.type.elements() / length, length});
}

Flags ScaleAndShift(const NodeView& op) {
  return (op.node.HasInput(1) ? Flags::use_scale : Flags::none) |
         (op.node.HasInput(2) ? Flags::use_shift : Flags::none);
}

// The node's inputs after the first are the scale, shift, mean and variance, as far as it has them.
KernelPtr NormKernel(const NodeView& op, const dnnl::primitive_desc& description, int64_t length) {
  auto kernel = std::make_unique<PrimitiveKernel>(op, description);
  size_t input = 1;
  for (const int argument : {DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE}) {
    kernel->Pass(argument, input++, RowMajor({length}));
  }
  return kernel;
}

}  // namespace

KernelPtr MakeBatchNorm(const NodeView& op) {
  RequireF32(op);
  const MemoryDesc data = Planes(op.out());
  return NormKernel(
      op,
      dnnl::batch_normalization_forward::primitive_desc(
          Engine(), kInference, data, data, Epsilon(op),
          ScaleAndShift(op) | Flags::use_global_stats, PrimitiveAttributes(op.node, data)),
      op.out().type.shape[1]);
}

KernelPtr MakeGroupNorm(const NodeView& op) {
  RequireF32(op);
  const MemoryDesc data = Planes(op.out());
  return NormKernel(op,
                    dnnl::group_normalization_forward::primitive_desc(
                        Engine(), kInference, data, data, op.attrs().Int("num_groups"), Epsilon(op),
                        ScaleAndShift(op), PrimitiveAttributes()),
                    op.out().type.shape[1]);
}

KernelPtr MakeRowNorm(const NodeView& op) {
  RequireF32(op);
  const TensorType& type = op.out().type;
  const int64_t length = Product(type.shape, op.attrs().Int("axis"), type.rank());
  const MemoryDesc data = Rows(op.out(), length);
  const Flags kind = op.node.op == "RMSNormalization" ? Flags::rms_norm : Flags::none;
  return NormKernel(op,
                    dnnl::layer_normalization_forward::primitive_desc(
                        Engine(), kInference, data, data, Epsilon(op), ScaleAndShift(op) | kind,
                        PrimitiveAttributes()),
                    length);
}

// The layout pass has put the axis innermost.
KernelPtr MakeSoftmax(const NodeView& op) {
  RequireF32(op);
  const MemoryDesc data = Rows(op.out(), op.out().type.shape[op.attrs().Int("axis")]);

  return std::make_unique<PrimitiveKernel>(
      op,
      dnnl::softmax_forward::primitive_desc(Engine(), kInference, dnnl::algorithm::softmax_accurate,
                                            data, data, 1, PrimitiveAttributes()));
}

}  // namespace costd::cpu
