#include "runtime/ops/int8.h"
#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/window.h"

namespace costd {
namespace {

Window CheckedWindow(OpContext& op) {
  if (!int8::IsProduct(op.node())) {
    op.RequireFloat(0);
    op.RequireSameDType();
  }
  op.RequireRank(0, 3, 5);
  op.RequireRank(1, op.rank(0), op.rank(0));
  const int64_t group = op.attrs().Int("group");
  if (group < 1 || op.type(1).elements() == 0 || op.shape(1)[0] % group != 0) {
    BadInput("weights of shape {} cannot form {} groups", ToString(op.shape(1)), group);
  }
  const Ints kernel(op.shape(1).begin() + 2, op.shape(1).end());
  if (op.attrs().IntList("kernel_shape", kernel) != kernel) {
    BadInput("kernel_shape differs from the weights' {}", ToString(kernel));
  }
  return Window::Read(op, kernel);
}

void Finish(OpContext& op, const Window& window, int64_t in_channels, int64_t out_channels,
            Shape spatial) {
  if (op.shape(0)[1] != in_channels) {
    BadInput("the input has {} channels but the weights expect {}", op.shape(0)[1], in_channels);
  }
  if (op.has(2)) op.RequireShape(2, {out_channels});
  window.Store(op.attrs());
  spatial.insert(spatial.begin(), {op.shape(0)[0], out_channels});
  op.Output({int8::IsProduct(op.node()) ? DType::kI32 : op.dtype(0), std::move(spatial)});
}

void InferConv(OpContext& op) {
  Window window = CheckedWindow(op);
  Shape spatial = SlideWindow(op, window, /*ceil_mode=*/false);
  Finish(op, window, CheckedMul(op.shape(1)[1], op.attrs().Int("group")), op.shape(1)[0],
         std::move(spatial));
}

// Folds output_padding and output_shape into the pads, which may then be negative.
void InferConvTranspose(OpContext& op) {
  Window window = CheckedWindow(op);
  const std::string auto_pad = AutoPad(op);
  const Ints extra = op.attrs().IntList("output_padding", Ints(window.rank(), 0));
  const Ints asked = op.attrs().IntList("output_shape", {});
  if (extra.size() != window.rank() || (!asked.empty() && asked.size() < window.rank())) {
    BadInput("output_padding and output_shape need an entry for each spatial dim");
  }
  Shape spatial;
  for (size_t dim = 0; dim < window.rank(); ++dim) {
    const int64_t size = op.shape(0)[dim + 2];
    const int64_t full = CheckedAdd(
        CheckedAdd(CheckedMul(size - 1, window.strides[dim]), window.Extent(dim)), extra[dim]);
    int64_t result = full - window.pad_begin[dim] - window.pad_end[dim];
    if (auto_pad.starts_with("SAME")) result = CheckedMul(size, window.strides[dim]);
    if (!asked.empty()) result = asked[asked.size() - window.rank() + dim];
    if (size < 1 || result < 1 || extra[dim] < 0) BadInput("the output would be empty");
    if (!asked.empty() || auto_pad.starts_with("SAME")) {
      window.SplitPadding(dim, std::max<int64_t>(full - result, 0), auto_pad == "SAME_UPPER");
    }
    window.pad_end[dim] = full - extra[dim] - window.pad_begin[dim] - result;
    spatial.push_back(result);
  }
  op.attrs().Erase("output_padding");
  op.attrs().Erase("output_shape");
  Finish(op, window, op.shape(1)[0], CheckedMul(op.shape(1)[1], op.attrs().Int("group")),
         std::move(spatial));
}

ValueIds ExpandCausalConv(OpContext& op) {
  op.RequireRank(0, 3, 3);
  op.RequireRank(1, 3, 3);
  const bool gated = op.Choice("activation", {"none", "silu", "swish"}) != "none";
  const Shape& shape = op.shape(0);
  const int64_t dilation = op.attrs().Int("dilation");
  const TensorType state{op.dtype(0),
                         {shape[0], shape[1], CheckedMul(op.shape(1)[2] - 1, dilation)}};
  if (op.has(3)) op.RequireShape(3, state.shape);
  const ValueId past = op.has(3) ? op.input(3) : op.Filled(state, 0);
  if (shape[2] == 0) return {op.input(0), past};
  const ValueId all = op.Emit("Concat", {past, op.input(0)}, {{"axis", 2}});
  const ValueId y = op.Emit("Conv", {all, op.input(1), op.has(2) ? op.input(2) : kNoValue},
                            {{"group", shape[1]}, {"dilations", dilation}});
  return {gated ? op.Emit("Swish", {y}) : y, op.Slice(all, 2, shape[2], INT64_MAX)};
}

// Each output of a Conv, and each input of a ConvTranspose, meets one slice of the weights.
Work WeightSliceFor(const OpContext& op, int64_t elements) {
  return MultiplyAdds(CheckedMul(elements, Product(op.shape(1), 1, op.rank(1))));
}

OpDef Convolution(std::string_view name, void (*infer)(OpContext&), Work (*work)(const OpContext&),
                  std::vector<AttributeDef> attributes = {}) {
  attributes.insert(
      attributes.end(),
      {{"auto_pad"}, {"dilations"}, {"group", 1}, {"kernel_shape"}, {"pads"}, {"strides"}});
  return {.name = name,
          .min_inputs = 2,
          .max_inputs = 3,
          .attributes = std::move(attributes),
          .infer = infer,
          .work = work,
          .layout = LayoutRule::kChannelsLast,
          .half_inputs = 2,
          .heavy = true};
}

}  // namespace

OpDefs ConvolutionOps() {
  const OpDef conv = Convolution("Conv", InferConv, [](const OpContext& op) {
    return WeightSliceFor(op, op.output_type().elements());
  });
  return {
      conv,
      int8::FromFloat(conv, "Int8Conv", InferConv),
      {.name = "CausalConvWithState",
       .min_inputs = 2,
       .max_inputs = 4,
       .max_outputs = 2,
       .attributes = {{"activation", "none"}, {"dilation", 1}},
       .expand = ExpandCausalConv},
      Convolution("ConvTranspose", InferConvTranspose,
                  [](const OpContext& op) { return WeightSliceFor(op, op.type(0).elements()); },
                  {{"output_padding"}, {"output_shape"}}),
  };
}

}  // namespace costd
