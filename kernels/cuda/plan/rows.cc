// Softmax, layer norm, RMS norm and their gradients.

#include "kernels/cuda/plan/rows.h"

#include <map>

#include "base/checked_math.h"
#include "kernels/cuda/plan/loop.h"
#include "kernels/cuda/plan/planners.h"
#include "kernels/cuda/plan/reductions.h"

namespace costd::cuda {
namespace {

// A dense tensor whose innermost dims hold `length` elements, as [rows, length].
Region AsRows(Region region, int64_t length) {
  region.shape = {region.elements() / length, length};
  region.strides = {length, 1};
  return region;
}

int64_t RowLength(const Op& op) {
  return Product(op.Out().shape, op.attrs().Int("axis"), op.Out().rank());
}

// As cuDNN's norms take it.
Region AsPlanes(const Region& region) {
  if (!region) return region;
  const int64_t length = region.shape[1];
  return {region.dtype,
          {region.shape[0], length, 1, 1},
          {length, 1, length, length},
          region.place,
          region.skew};
}

Region InRows(const Op& op, size_t input) {
  return op.In(input) ? AsRows(op.In(input), RowLength(op)) : Region();
}

}  // namespace

void AddRows(Rows::Kind kind, double number, std::vector<Region> operands, Plan& plan) {
  operands.resize(Rows::kOperands);
  const Shape shape = operands[0].shape;
  const int64_t length = shape.back();
  std::vector<Region> starts;
  std::vector<bool> repeats;
  for (size_t i = 0; i < Rows::kMean; ++i) {
    if (operands[i] && ComputeType(operands[i].dtype) != DType::kF32) plan.Spoil();
    const Region whole = operands[i].BroadcastTo(shape);
    repeats.push_back(whole.strides.back() == 0);
    starts.push_back(whole.Narrowed(whole.rank() - 1, 0, 1));
  }
  const Loop loop(starts, 0);
  if (!loop.Fits()) plan.Spoil();
  bool wide = length % Rows::kWidth == 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    wide = wide && (repeats[i] ||
                    (starts[i].StartsVector(Rows::kWidth) && loop.KeepsAlignment(i, Rows::kWidth)));
  }
  Rows rows{.kind = kind,
            .rows = loop.SpaceOf(),
            .length = length,
            .lanes = LanesFor(wide ? length / Rows::kWidth : length, 4),
            .number = static_cast<float>(number)};
  rows.grid = GridFor(CheckedMul(loop.count(), rows.lanes), DType::kF32, wide);
  loop.Describe(rows.operands);
  for (size_t i = 0; i < starts.size(); ++i) rows.operands[i].repeats = repeats[i];
  plan.Add(rows, operands);
}

// The layout pass has put the axis innermost.
Plans PlanSoftmax(const Op& op) {
  using enum Rows::Kind;
  static const std::map<std::string_view, Rows::Kind> kinds = {{"Softmax", kSoftmax},
                                                               {"MaskedSoftmax", kMaskedSoftmax},
                                                               {"LogSoftmax", kLogSoftmax},
                                                               {"SoftmaxGrad", kSoftmaxGrad},
                                                               {"LogSoftmaxGrad", kLogSoftmaxGrad}};
  const int64_t length = op.Out().shape[op.attrs().Int("axis")];
  Plan plan;
  AddRows(kinds.at(op.node.op), 1,
          {AsRows(op.Out(), length), AsRows(op.In(0), length),
           op.In(1) ? AsRows(op.In(1), length) : Region()},
          plan);
  plan.works_in_place = true;
  return {plan};
}

Plans PlanRowNorm(const Op& op) {
  const bool centres = op.node.op == "LayerNormalization";
  const double epsilon = op.attrs().Float("epsilon");
  const Region y = AsRows(op.Out(), RowLength(op));
  Plan library;
  library.AddDnn(
      {.kind = centres ? DnnCall::Kind::kLayerNorm : DnnCall::Kind::kRmsNorm,
       .number = static_cast<float>(epsilon)},
      {AsPlanes(y), AsPlanes(InRows(op, 0)), AsPlanes(InRows(op, 1)), AsPlanes(InRows(op, 2))});
  if (!op.In(1) || static_cast<bool>(op.In(2)) != centres) library.Spoil();
  // Its quick kernels do not widen.
  if (SizeOf(op.In(0).dtype) < SizeOf(y.dtype)) library.Spoil();
  Plan own;
  AddRows(centres ? Rows::Kind::kLayerNorm : Rows::Kind::kRmsNorm, epsilon,
          {y, InRows(op, 0), {}, InRows(op, 1), InRows(op, 2)}, own);
  return {library, own};
}

// Each row's statistics are found again, so that the forward op can be the one that inference has.
Plans PlanLayerNormGrad(const Op& op) {
  const Region x = InRows(op, 0);
  const Region dy = InRows(op, 1);
  Plan plan;
  const Region mean = plan.Temporary(DType::kF32, {x.shape[0], 1});
  const Region inverse = plan.Temporary(DType::kF32, {x.shape[0], 1});
  AddRows(Rows::Kind::kLayerNormGrad, op.attrs().Float("epsilon"),
          {AsRows(op.Out(), RowLength(op)), x, dy, InRows(op, 2), {}, mean, inverse}, plan);
  AddReduction({.value = x, .axes = {0}, .centre = mean, .factor = inverse, .second_factor = dy},
               op.Out(1), plan);
  AddReduction({dy, {0}}, op.Out(2), plan);
  return {plan};
}

}  // namespace costd::cuda
