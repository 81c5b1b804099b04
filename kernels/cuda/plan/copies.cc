// Ops that only move elements, and Resize.

#include <algorithm>

#include "kernels/cuda/plan/chain.h"
#include "kernels/cuda/plan/planners.h"
#include "runtime/ops/resize_passes.h"

namespace costd::cuda {
namespace {

// For each position that is written, the positions that it mixes and their weights.
using Mixes = std::vector<std::vector<std::pair<int64_t, double>>>;

Mixes MixesOf(const ResizePass& pass, bool backward) {
  const ResizeTaps& taps = pass.taps;
  Mixes mixes(backward ? pass.from : pass.to);
  for (int64_t tap = 0; tap < std::ssize(taps.positions); ++tap) {
    const int64_t output = tap / taps.count;
    const int64_t input = taps.positions[tap];
    if (taps.outside[output]) continue;
    mixes[backward ? input : output].emplace_back(backward ? output : input,
                                                  taps.weights.empty() ? 1 : taps.weights[tap]);
  }
  return mixes;
}

void AddResample(const ResizePass& pass, bool backward, double filler, const Region& from,
                 const Region& to, Plan& plan) {
  Ints starts = {0};
  Ints positions;
  Floats weights;
  for (const auto& mix : MixesOf(pass, backward)) {
    for (const auto& [position, weight] : mix) {
      positions.push_back(position);
      weights.push_back(weight);
    }
    starts.push_back(std::ssize(positions));
  }
  const bool wide =
      pass.inner % Resample::kWidth == 0 && StartVectors({from, to}, Resample::kWidth);
  const int width = wide ? Resample::kWidth : 1;
  const Resample resample{.grid = GridFor(to.elements() / width, DType::kF32, wide),
                          .count = to.elements() / width,
                          .from = backward ? pass.to : pass.from,
                          .to = Divisor::Of(std::ssize(starts) - 1),
                          .inner = Divisor::Of(pass.inner / width),
                          .dtypes = {to.dtype, from.dtype},
                          .filler = static_cast<float>(filler)};
  const auto table = [&](const Ints& values) {
    return plan.Table(Tensor::FromInts({DType::kI64, {std::ssize(values)}}, values));
  };
  plan.Add(resample,
           {to, from, table(starts), table(positions),
            plan.Table(Tensor::FromDoubles({DType::kF32, {std::ssize(weights)}}, weights))});
}

}  // namespace

Plans PlanReorder(const Op& op) {
  Plan plan;
  Copy(op.In(0), op.Out(), plan);
  return {plan};
}

Plans PlanBitCast(const Op& op) {
  Plan plan;
  plan.Add(CopyBytes{op.Out().bytes()}, {op.Out(), op.In(0)});
  return {plan};
}

Plans PlanConcat(const Op& op) {
  const int64_t axis = op.attrs().Int("axis");
  Plan plan;
  int64_t position = 0;
  for (size_t i = 0; i < op.node.inputs.size(); ++i) {
    const Region piece = op.In(i);
    Copy(piece, op.Out().Narrowed(axis, position, piece.shape[axis]), plan);
    position += piece.shape[axis];
  }
  return {plan};
}

Plans PlanPad(const Op& op) {
  constexpr size_t kValueInput = 2;
  const Ints pads = op.attrs().IntList("pads");
  Region inside = op.Out();
  for (int64_t dim = 0; dim < inside.rank(); ++dim)
    inside = inside.Narrowed(dim, pads[dim], op.In(0).shape[dim]);
  Plan plan;
  Copy(op.In(kValueInput).Reshaped({}).value(), op.Out(), plan);
  Copy(op.In(0), inside, plan);
  return {plan};
}

Plans PlanResize(const Op& op) {
  if (ComputeType(op.Out().dtype) != DType::kF32) return {};
  const bool backward = op.node.op == "ResizeGrad";
  const Value& read = op.program.values[op.node.inputs[0]];
  const Value& written = op.program.values[op.node.output()];
  std::vector<ResizePass> passes =
      ResizePasses(op.attrs(), backward ? written : read, backward ? read : written);
  if (backward) std::ranges::reverse(passes);
  const double filler = backward ? 0 : op.attrs().Float("extrapolation_value", 0);
  Plan plan;
  Region from = op.In(0);
  if (passes.empty()) Copy(from, op.Out(), plan);
  for (const ResizePass& pass : passes) {
    const Shape shape = {pass.outer, backward ? pass.from : pass.to, pass.inner};
    const Region to = &pass == &passes.back() ? op.Out() : plan.Temporary(DType::kF32, shape);
    AddResample(pass, backward, filler, from, to, plan);
    from = to;
  }
  return {plan};
}

}  // namespace costd::cuda
