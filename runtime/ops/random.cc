#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

void InferRandom(OpContext& op) {
  Attributes& attrs = op.attrs();

  const bool like = op.node().op.ends_with("Like");
  const int64_t dtype = attrs.Int("dtype", OnnxCode(like ? op.dtype(0) : DType::kF32));
  op.Output({RequireOnnxDType(dtype), like ? op.shape(0) : attrs.IntList("shape")});
  attrs.Erase("dtype");
  attrs.Erase("seed");
  attrs.Erase("shape");
  op.node().inputs.clear();
  // The kernel seeds itself from the name, and each trip of a loop needs other numbers.
  op.node().name += "#" + std::to_string(op.node().output());
}

OpDef Random(std::string_view name, std::vector<AttributeDef> attributes) {
  const size_t inputs = name.ends_with("Like") ? 1 : 0;
  attributes.insert(attributes.end(), {{"dtype"}, {"seed"}});
  if (inputs == 0) attributes.push_back({"shape"});
  return {.name = name,
          .min_inputs = inputs,
          .max_inputs = inputs,
          .attributes = std::move(attributes),
          .infer = InferRandom,
          .work = FlopsPerOutput(1),
          .random = true,
          .first_type_only_input = 0};
}

}  // namespace

OpDefs RandomOps() {
  return {
      Random("RandomNormal", {{"mean", 0.0}, {"scale", 1.0}}),
      Random("RandomNormalLike", {{"mean", 0.0}, {"scale", 1.0}}),
      Random("RandomUniform", {{"low", 0.0}, {"high", 1.0}}),
      Random("RandomUniformLike", {{"low", 0.0}, {"high", 1.0}}),
  };
}

}  // namespace costd
