#include "runtime/ops/resize_passes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runtime/ops/cubic.h"

namespace costd {
namespace {

struct Axis {
  int64_t from;
  int64_t to;
  double scale;
  // The part of the input that is read, as fractions.
  double start = 0;
  double end = 1;
};

double SourcePosition(const std::string& mode, const Axis& axis, int64_t index) {
  const auto x = static_cast<double>(index);
  const auto from = static_cast<double>(axis.from);

  if (mode == "tf_crop_and_resize") {
    const double share = axis.to == 1 ? 0.5 : x / static_cast<double>(axis.to - 1);
    return (axis.start + share * (axis.end - axis.start)) * (from - 1);
  }
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / axis.scale;
  if (mode == "align_corners")
    return axis.to == 1 ? 0 : x * (from - 1) / static_cast<double>(axis.to - 1);
  if (mode == "pytorch_half_pixel" && axis.to == 1) return 0;
  const double position = (x + 0.5) / axis.scale - 0.5;
  if (mode != "half_pixel_symmetric") return position;
  return position + from / 2 * (1 - static_cast<double>(axis.to) / (axis.scale * from));
}

double Nearest(const std::string& mode, double position) {
  // Scales are f32, so a position within their rounding of a tie is a tie.
  const double tie = std::round(position * 2) / 2;
  if (std::abs(position - tie) <= 1e-7 * (std::abs(tie) + 1)) position = tie;
  if (mode == "floor") return std::floor(position);
  if (mode == "ceil") return std::ceil(position);
  return mode == "round_prefer_ceil" ? std::floor(position + 0.5) : std::ceil(position - 0.5);
}

ResizeTaps MakeTaps(const Attributes& attrs, const Axis& axis) {
  const std::string mode = attrs.Text("mode", "");
  const std::string transform = attrs.Text("coordinate_transformation_mode", "");
  const double squeeze = attrs.Flag("antialias") ? std::min(axis.scale, 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((mode == "cubic" ? 2 : 1) / squeeze));
  const auto inside = [&](int64_t position) {
    return std::clamp<int64_t>(position, 0, axis.from - 1);
  };
  ResizeTaps taps{.count = mode == "nearest" ? 1 : 2 * reach};
  for (int64_t index = 0; index < axis.to; ++index) {
    const double source = SourcePosition(transform, axis, index);
    taps.outside.push_back(attrs.Has("roi") &&
                           (source < 0 || source > static_cast<double>(axis.from - 1)));
    if (mode == "nearest") {
      taps.positions.push_back(
          inside(std::llround(Nearest(attrs.Text("nearest_mode", ""), source))));
      continue;
    }
    const int64_t first = std::llround(std::floor(source)) - reach + 1;
    double total = 0;
    for (int64_t position = first; position < first + taps.count; ++position) {
      const double distance = std::abs(static_cast<double>(position) - source) * squeeze;
      double weight = mode == "cubic" ? CubicWeight(distance, attrs.Float("cubic_coeff_a"))
                                      : std::max(1 - distance, 0.0);
      if (position != inside(position) && attrs.Flag("exclude_outside")) weight = 0;
      taps.positions.push_back(inside(position));
      taps.weights.push_back(static_cast<float>(weight));
      total += weight;
    }
    for (float& weight : std::span(taps.weights).last(taps.count))
      weight /= static_cast<float>(total);
  }
  return taps;
}

}  // namespace

std::vector<ResizePass> ResizePasses(const Attributes& attrs, const Value& input,
                                     const Value& output) {
  const Floats scales = attrs.FloatList("scales");
  Ints order = Iota(output.type.rank());
  if (!IsRowMajor(input) || !IsRowMajor(output)) order = ChannelsLastOrder(output.type.rank());
  // Innermost dim first: its rows are the shortest, so it should meet the fewest of them.
  std::vector<ResizePass> passes;
  int64_t outer = input.type.elements();
  int64_t inner = 1;
  for (const int64_t dim : std::views::reverse(order)) {
    Axis axis{input.type.shape[dim], output.type.shape[dim], scales[dim]};
    if (attrs.Has("roi")) {
      const Floats region = attrs.FloatList("roi");
      axis.start = region[dim];
      axis.end = region[order.size() + dim];
    }
    outer /= axis.from;
    if (axis.scale != 1 || axis.start != 0 || axis.end != 1)
      passes.push_back({outer, axis.from, axis.to, inner, MakeTaps(attrs, axis)});
    inner *= axis.to;
  }
  return passes;
}

}  // namespace costd
