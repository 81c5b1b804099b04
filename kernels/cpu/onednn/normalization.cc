// Batch and group norms, and the backward passes of norms.

#include <algorithm>
#include "kernels/cpu/onednn/primitive_kernel.h"
#include "kernels/cpu/onednn/primitive_sequence.h"

namespace costd::cpu {
namespace {

using Flags = dnnl::normalization_flags;
using Sequence = PrimitiveSequence;

float Epsilon(const NodeView& op) { return static_cast<float>(op.attrs().Float("epsilon")); }

// As [batch, channels, positions, 1]: the tuned kernels want four dims.
MemoryDesc Planes(const Value& value) {
  const Shape& shape = value.type.shape;
  const Shape planes = {shape[0], shape[1], Product(shape, 2, value.type.rank()), 1};
  return IsChannelsLast(value) ? ChannelsLast(planes, DataType(value))
                               : RowMajor(planes, DataType(value));
}

MemoryDesc RowsOfLength(const Value& value, int64_t length) {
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

dnnl::batch_normalization_forward::primitive_desc TrainingBatchNorm(const NodeView& op) {
  const MemoryDesc data = Planes(op.out());
  return {Engine(),
          kTraining,
          data,
          data,
          Epsilon(op),
          Flags::use_scale | Flags::use_shift,
          PrimitiveAttributes()};
}

// Both backward norms read x, dy and the scale, and write three gradients.
Sequence::Arguments BackwardArguments(const MemoryDesc& data, int64_t length) {
  return {{DNNL_ARG_SRC, Sequence::Input(0, data)},
          {DNNL_ARG_DIFF_DST, Sequence::Input(1, data)},
          {DNNL_ARG_SCALE, Sequence::Input(2, RowMajor({length}))},
          {DNNL_ARG_DIFF_SRC, Sequence::Output(0, data)},
          {DNNL_ARG_DIFF_SCALE, Sequence::Output(1, RowMajor({length}))},
          {DNNL_ARG_DIFF_SHIFT, Sequence::Output(2, RowMajor({length}))}};
}

}  // namespace

KernelPtr MakeBatchNorm(const NodeView& op) {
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

KernelPtr MakeTrainingBatchNorm(const NodeView& op) {
  const int64_t channels = op.out().type.shape[1];
  const MemoryDesc each = RowMajor({channels});
  auto kernel = std::make_unique<Sequence>();
  kernel->Add(TrainingBatchNorm(op), {{DNNL_ARG_SRC, Sequence::Input(0, Planes(op.out()))},
                                      {DNNL_ARG_SCALE, Sequence::Input(1, each)},
                                      {DNNL_ARG_SHIFT, Sequence::Input(2, each)},
                                      {DNNL_ARG_DST, Sequence::Output(0, Planes(op.out()))},
                                      {DNNL_ARG_MEAN, Sequence::Output(3, each)},
                                      {DNNL_ARG_VARIANCE, Sequence::Output(4, each)}});
  const auto momentum = static_cast<float>(op.attrs().Float("momentum"));
  kernel->Finish([=](const KernelBuffers& buffers) {
    for (const size_t which : {0, 1}) {
      const auto* old = In<float>(buffers, 3 + which);
      std::transform(
          old, old + channels, Out<float>(buffers, 3 + which), Out<float>(buffers, 1 + which),
          [=](float running, float own) { return running * momentum + own * (1 - momentum); });
    }
  });
  return kernel;
}

KernelPtr MakeBatchNormGrad(const NodeView& op) {
  const int64_t channels = op.out().type.shape[1];
  const MemoryDesc data = Planes(op.out());
  Sequence::Arguments arguments = BackwardArguments(data, channels);
  arguments[DNNL_ARG_MEAN] = Sequence::Input(3, RowMajor({channels}));
  arguments[DNNL_ARG_VARIANCE] = Sequence::Input(4, RowMajor({channels}));
  auto kernel = std::make_unique<Sequence>();
  kernel->Add(
      dnnl::batch_normalization_backward::primitive_desc(
          Engine(), dnnl::prop_kind::backward, data, data, data, Epsilon(op),
          Flags::use_scale | Flags::use_shift, TrainingBatchNorm(op), PrimitiveAttributes()),
      std::move(arguments));
  return kernel;
}

KernelPtr MakeLayerNormGrad(const NodeView& op) {
  RequireF32(op);
  const TensorType& type = op.out().type;
  const int64_t length = Product(type.shape, op.attrs().Int("axis"), type.rank());
  const MemoryDesc data = RowsOfLength(op.out(), length);
  auto kernel = std::make_unique<Sequence>();
  // Each row's statistics are found again, so that the forward op can be the one that inference
  // has.
  const dnnl::layer_normalization_forward::primitive_desc forward(
      Engine(), kTraining, data, data, Epsilon(op), Flags::none, PrimitiveAttributes());
  Sequence::Arguments statistics = {{DNNL_ARG_VARIANCE, kernel->Temporary(forward.variance_desc())},
                                    {DNNL_ARG_MEAN, kernel->Temporary(forward.mean_desc())}};
  Sequence::Arguments arguments = BackwardArguments(data, length);
  arguments.insert(statistics.begin(), statistics.end());
  statistics.insert(
      {{DNNL_ARG_SRC, Sequence::Input(0, data)}, {DNNL_ARG_DST, Sequence::Output(0, data)}});
  kernel->Add(forward, std::move(statistics));

  kernel->Add(dnnl::layer_normalization_backward::primitive_desc(
                  Engine(), dnnl::prop_kind::backward, data, data, data, Epsilon(op),
                  Flags::use_scale | Flags::use_shift, forward, PrimitiveAttributes()),
              std::move(arguments));
  return kernel;
}

}  // namespace costd::cpu
