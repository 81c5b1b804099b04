#include <algorithm>

#include "kernels/cuda/plan/chain.h"
#include "kernels/cuda/plan/planners.h"
#include "kernels/cuda/plan/reductions.h"
#include "kernels/cuda/plan/slides.h"

namespace costd::cuda {
namespace {

// `operands` are in the order of Pool, and `x` and `y` are the forward op's shapes.
void AddPool(const Op& op, Pool::Kind kind, const std::vector<Region>& operands, const Shape& x,
             const Shape& y, Plan& plan) {
  const bool wide = x[1] % Pool::kWidth == 0 && StartVectors(operands, Pool::kWidth);
  const int width = wide ? Pool::kWidth : 1;
  const int64_t count = operands[0].elements() / width;
  Pool pool{.grid = GridFor(count, DType::kF32, wide),
            .kind = kind,
            .counts_padding = op.attrs().Flag("count_include_pad"),
            .count = count,
            .channels = Divisor::Of(x[1] / width),
            .slides = SlidesOf(Window::Of(op.attrs()), x, y, plan)};
  std::ranges::transform(operands, pool.dtypes.begin(), &Region::dtype);
  plan.Add(pool, operands);
}

bool CoversAll(const Window& window, const Shape& x) {
  return std::ranges::equal(window.kernel, std::span(x).subspan(2)) &&
         Product(window.dilations) == 1 && std::ranges::max(window.pad_begin) == 0 &&
         std::ranges::max(window.pad_end) == 0;
}

}  // namespace

Plans PlanPool(const Op& op) {
  using enum Pool::Kind;
  if (ComputeType(op.Out().dtype) != DType::kF32) return {};
  const Window window = Window::Of(op.attrs());
  const bool largest = op.node.op.starts_with("Max");
  const Region in = op.In(0);
  const Region out = op.Out();
  Plan plan;
  if (!op.node.op.ends_with("Grad")) {
    Ints spatial = Iota(in.rank());
    spatial.erase(spatial.begin(), spatial.begin() + 2);
    if (CoversAll(window, in.shape)) {
      AddReduction({in, spatial, largest ? Fold::kMax : Fold::kSum, !largest}, out, plan);
    } else {
      AddPool(op, largest ? kMax : kAverage, {out, in}, in.shape, out.shape, plan);
    }
  } else if (largest) {
    const Region dy = op.In(1);
    // The taps are numbered in floats, so that they come in the same vectors.
    const int64_t taps = Product(window.kernel);
    if (taps > 1 << 24) return {};
    const Region found = plan.Temporary(taps <= 2048 ? DType::kF16 : DType::kF32, dy.shape);
    AddPool(op, kFindMax, {found, in}, in.shape, dy.shape, plan);
    AddPool(op, kMaxGrad, {out, dy, found}, in.shape, dy.shape, plan);
  } else if (CoversAll(window, out.shape)) {
    Chain(in)
        .Then(Function::kMul, 1 / static_cast<double>(Product(window.kernel)))
        .WriteTo(out, plan);
  } else {
    AddPool(op, kAverageGrad, {out, in}, out.shape, in.shape, plan);
  }
  return {plan};
}

}  // namespace costd::cuda
