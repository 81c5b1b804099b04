// Ops that make, move or select data.

#include <algorithm>

#include "runtime/ops/paddle/paddle_ops.h"

namespace costd::paddle {
namespace {

// An attribute's numbers, without a trip through double for integers.
ValueId Numbers(OpContext& op, std::string_view name, const Shape& shape, DType fallback) {
  const DType dtype = RequireOnnxDType(op.attrs().Int("dtype", OnnxCode(fallback)));
  const Floats numbers = op.attrs().FloatList(name);
  const Attribute& value = op.attrs().entries().find(name)->second;
  const bool whole = std::holds_alternative<int64_t>(value) || std::holds_alternative<Ints>(value);
  return op.Constant(whole ? Tensor::FromInts({dtype, shape}, op.attrs().IntList(name))
                           : Tensor::FromDoubles({dtype, shape}, numbers));
}

ValueId Full(OpContext& op) {
  return op.Expand(Numbers(op, "value", {}, DType::kF32), op.attrs().IntList("shape"));
}

ValueId Combine(OpContext& op) {
  ValueIds parts;
  for (const ValueId part : op.node().inputs)
    parts.push_back(op.Cast(op.Reshape(part, {-1}), DType::kI64));
  return op.Emit("Concat", parts, {{"axis", 0}});
}

ValueId Flatten(OpContext& op) {
  if (op.rank(0) == 0) return op.Reshape(op.input(0), {1});
  const int64_t first = NormalizeAxis(op.attrs().Int("start_axis"), op.rank(0));
  const int64_t last = NormalizeAxis(op.attrs().Int("stop_axis"), op.rank(0));
  if (first > last) BadInput("start_axis is after stop_axis");
  Shape shape = op.shape(0);
  shape[first] = Product(shape, first, last + 1);
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return op.Reshape(op.input(0), shape);
}

// An axis whose size is not 1 stays.
ValueId Squeeze(OpContext& op, ValueId x, const Ints& asked) {
  const Shape& shape = op.ShapeOf(x);
  if (shape.empty()) return x;
  Ints axes = NormalizeAxes(asked, std::ssize(shape));
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] != 1; });
  return axes.empty() ? x : op.Emit("Squeeze", {x}, {{"axes", axes}});
}

// Each axis refers to the shape that those before it leave.
ValueId Unsqueeze(OpContext& op) {
  ValueId x = op.input(0);
  for (const int64_t axis : op.attrs().IntList("axis"))
    x = op.Emit("Unsqueeze", {x}, {{"axes", axis}});
  return x;
}

ValueId Slice(OpContext& op) {
  const Attributes& given = op.attrs();
  Attributes attrs = {{"axes", given.IntList("axes")},
                      {"starts", given.IntList("starts")},
                      {"ends", given.IntList("ends")}};
  if (given.Has("strides")) attrs.Set("steps", given.IntList("strides"));
  return Squeeze(op, op.Emit("Slice", {op.input(0)}, attrs), given.IntList("decrease_axis", {}));
}

OpDef Split(const char* name, std::vector<StaticInput> static_inputs) {
  const auto expand = [](OpContext& op) {
    const int64_t axis = op.CanonicalAxis();
    Ints sizes = op.attrs().IntList("sections", {});
    int64_t rest = op.shape(0)[axis];
    for (const int64_t size : sizes) rest = CheckedAdd(rest, -std::max<int64_t>(size, 0));
    std::ranges::replace(sizes, -1, rest);
    return op.EmitWithOutputs(op.output_count(), "Split", {op.input(0)},
                              {{"axis", axis}, {"split", sizes}});
  };
  return {.name = name,
          .max_inputs = 3,
          .max_outputs = kVariadic,
          .static_inputs = std::move(static_inputs),
          .expand = expand};
}

ValueId Stack(OpContext& op) {
  return op.Emit("ConcatFromSequence", {op.Sequence(op.node().inputs)},
                 {{"axis", op.attrs().Int("axis")}, {"new_axis", 1}});
}

ValueId Concat(OpContext& op) {
  ValueIds parts = op.node().inputs;
  if (!parts.empty()) parts.erase(parts.begin());
  return op.Emit("Concat", parts, {{"axis", op.attrs().Int("axis")}});
}

ValueId Gather(OpContext& op) {
  const ValueId indices = op.rank(1) == 2 ? op.Reshape(op.input(1), {op.shape(1)[0]}) : op.input(1);
  return op.Emit("Gather", {op.input(0), indices}, {{"axis", op.attrs().Int("axis", 0)}});
}

ValueId Expand(OpContext& op) {
  Shape shape = op.attrs().IntList("shape");
  std::ranges::replace(shape, -1, 1);
  return op.Expand(op.input(0), shape);
}

ValueId Tile(OpContext& op) {
  Ints repeats = op.attrs().IntList("repeat_times");
  Shape shape = op.shape(0);
  const size_t rank = std::max(repeats.size(), shape.size());
  repeats.insert(repeats.begin(), rank - repeats.size(), 1);
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return op.Emit("Tile", {op.Reshape(op.input(0), shape)}, {{"repeats", repeats}});
}

ValueId Flip(OpContext& op) {
  const Ints axes = op.attrs().IntList("axis");
  return op.Emit("Slice", {op.input(0)},
                 {{"axes", axes},
                  {"starts", Ints(axes.size(), -1)},
                  {"ends", Ints(axes.size(), -INT64_MAX)},
                  {"steps", Ints(axes.size(), -1)}});
}

ValueId Pad3d(OpContext& op) {
  static const std::map<std::string, std::string> modes = {{"constant", "constant"},
                                                           {"reflect", "reflect"},
                                                           {"replicate", "edge"},
                                                           {"circular", "wrap"}};
  const std::string mode = op.Choice("mode", {"constant", "reflect", "replicate", "circular"});
  const Ints p = op.attrs().IntList("paddings");
  if (p.size() != 6) BadInput("paddings has {} entries; it must have 6", p.size());
  const bool channels_last = op.attrs().Text("data_format", "").ends_with('C');
  return op.Emit("Pad", {op.input(0)},
                 {{"mode", modes.at(mode)},
                  {"value", op.attrs().Float("pad_value", 0)},
                  {"axes", channels_last ? Ints{3, 2, 1} : Ints{4, 3, 2}},
                  {"pads", Ints{p[0], p[2], p[4], p[1], p[3], p[5]}}});
}

OpDef Triangle(const char* name, bool lower) {
  return Op(name, 1, {{"diagonal", 0}, {"lower"}}, {}, [lower](OpContext& op) {
    return op.Emit("Trilu", {op.input(0), Numbers(op, "diagonal", {}, DType::kI64)},
                   {{"upper", op.attrs().Flag("lower", lower) ? 0 : 1}});
  });
}

OpDef ReadsTypesFrom(size_t input, OpDef def) {
  def.first_type_only_input = input;
  return def;
}

}  // namespace

OpDefs ShapeOps() {
  return {
      Op("paddle.full", 2, {{"dtype"}}, {{0, "shape"}, {1, "value"}}, Full),
      Op("paddle.full_with_tensor", 2, {{"dtype"}}, {{0, "shape"}, {1, "value"}}, Full),
      ReadsTypesFrom(0, Op("paddle.full_like", 2, {{"dtype"}}, {{1, "value"}},
                           [](OpContext& op) {
                             return op.Expand(Numbers(op, "value", {}, op.dtype(0)), op.shape(0));
                           })),
      Op("paddle.full_int_array", 0, {{"dtype"}, {"value"}}, {},
         [](OpContext& op) {
           return Numbers(op, "value", {std::ssize(op.attrs().FloatList("value"))}, DType::kI64);
         }),
      Op("paddle.assign_value", 0, {{"dtype"}, {"shape"}, {"values"}}, {},
         [](OpContext& op) {
           return Numbers(op, "values", op.attrs().IntList("shape"), DType::kF32);
         }),
      Op("paddle.arange", 3, {{"dtype"}}, {{0, "start"}, {1, "end"}, {2, "step"}},
         [](OpContext& op) { return CastAsAsked(op, op.Emit("Range", op.node().inputs)); }),
      ReadsTypesFrom(0, Op("paddle.shape", 1, {}, {},
                           [](OpContext& op) {
                             return op.Cast(op.Emit("Shape", {op.input(0)}), DType::kI32);
                           })),
      ReadsTypesFrom(0, Op("paddle.shape64", 1, {}, {},
                           [](OpContext& op) { return op.Emit("Shape", {op.input(0)}); })),
      // Joins a list of tensors that stands for a list of integers.
      Op("paddle.combine", kVariadic, {}, {}, Combine),
      Op("paddle.reshape", 2, {}, {{1, "shape"}},
         [](OpContext& op) { return op.Emit("Reshape", {op.input(0)}, op.attrs()); }),
      Op("paddle.transpose", 1, {{"perm"}}, {},
         [](OpContext& op) { return op.Transpose(op.input(0), op.attrs().IntList("perm")); }),
      Op("paddle.flatten", 1, {{"start_axis", 1}, {"stop_axis", 1}}, {}, Flatten),
      Op("paddle.squeeze", 2, {}, {{1, "axis"}},
         [](OpContext& op) {
           const Ints axes = op.attrs().IntList("axis", {});
           return Squeeze(op, op.input(0), axes.empty() ? Iota(op.rank(0)) : axes);
         }),
      Op("paddle.unsqueeze", 2, {}, {{1, "axis"}}, Unsqueeze),
      Op("paddle.slice", 3, {{"axes"}, {"decrease_axis"}}, {{1, "starts"}, {2, "ends"}}, Slice),
      Op("paddle.strided_slice", 4, {{"axes"}, {"decrease_axis"}},
         {{1, "starts"}, {2, "ends"}, {3, "strides"}}, Slice),
      Split("paddle.split", {{1, "sections"}, {2, "axis"}}),
      Split("paddle.split_with_num", {{1, "axis"}}),
      Op("paddle.concat", kLongestList, {}, {{0, "axis"}}, Concat),
      Op("paddle.stack", kVariadic, {{"axis", 0}}, {}, Stack),
      Op("paddle.gather", 3, {}, {{2, "axis"}}, Gather),
      Op("paddle.gather_nd", 2, {}, {},
         [](OpContext& op) { return op.Emit("GatherND", op.node().inputs); }),
      Op("paddle.expand", 2, {}, {{1, "shape"}}, Expand),
      ReadsTypesFrom(1, Op("paddle.expand_as", 2, {{"target_shape"}}, {},
                           [](OpContext& op) {
                             return op.Expand(
                                 op.input(0),
                                 op.has(1) ? op.shape(1) : op.attrs().IntList("target_shape"));
                           })),
      Op("paddle.tile", 2, {}, {{1, "repeat_times"}}, Tile),
      Op("paddle.flip", 1, {{"axis"}}, {}, Flip),
      Op("paddle.pad3d", 3, {{"data_format"}, {"mode", "constant"}},
         {{1, "paddings"}, {2, "pad_value"}}, Pad3d),
      Op("paddle.pixel_shuffle", 1, {{"data_format"}, {"upscale_factor"}}, {},
         [](OpContext& op) {
           const Attributes attrs = {{"blocksize", op.attrs().Int("upscale_factor")},
                                     {"mode", "CRD"}};
           return WithChannelsFirst(op,
                                    [&](ValueId x) { return op.Emit("DepthToSpace", {x}, attrs); });
         }),
      Triangle("paddle.tril", /*lower=*/true),
      Triangle("paddle.triu", /*lower=*/false),
  };
}

}  // namespace costd::paddle
