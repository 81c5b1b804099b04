#include <algorithm>
#include <set>

#include "base/checked_math.h"
#include "base/text.h"
#include "runtime/ops/packed_weights.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

bool HasKernel(Format format) {
  return format == Format::kInt4 || format == Format::kInt8 || format == Format::kW8A8;
}

void Pack(Rewriter& graph, Node& node) {
  const bool routes = node.op == "GroupedMatMul";
  if (!routes && node.op != "MatMul") return;
  const Node* turn = routes ? nullptr : graph.Producer(node.inputs[1], "Transpose");
  const ValueId weights = turn != nullptr ? turn->inputs[0] : node.inputs[1];
  Program& program = graph.program();
  const Value& value = program.values[weights];
  const Quantization& quantization = value.storage.quantization;
  if (!value.constant || !HasKernel(quantization.format) || value.type.dtype != DType::kF32) return;

  const bool columns_first = turn != nullptr || node.attrs.Flag("transB");
  Shape shape = value.type.shape;
  if (!columns_first) std::swap(shape.back(), shape.rbegin()[1]);
  const int64_t group = quantization.group == Quantization::kWholeSide
                            ? shape.back()
                            : std::min(quantization.group, shape.back());
  const Attributes attrs = {{"bits", quantization.bits}, {"group", RoundUp(group, 2)}};
  Node pack{
      .name = value.name, .op = std::string(packed::kPack), .inputs = {weights}, .attrs = attrs};
  pack.attrs.Set("transB", columns_first ? 1 : 0);
  for (TensorType& type : packed::TypesOf(shape, attrs)) {
    pack.outputs.push_back(program.AddValue(value.name, std::move(type)));
    program.values.back().constant = true;
  }
  ValueIds inputs = {node.inputs[0]};
  inputs.insert(inputs.end(), pack.outputs.begin(), pack.outputs.end());
  inputs.insert(inputs.end(), node.inputs.begin() + 2, node.inputs.end());
  program.setup.push_back(std::move(pack));
  graph.Replace({&node}, {.op = std::string(packed::kMatMul),
                          .inputs = inputs,
                          .outputs = node.outputs,
                          .attrs = attrs});
}

}  // namespace

void PackWeights(Program& program, const PassOptions& options) {
  std::set<std::string> widened;
  bool packs = false;
  for (const Value& value : program.values) {
    if (!value.storage) continue;
    if (!options.for_gpu && HasKernel(value.storage.format())) {
      packs = true;
    } else {
      widened.emplace(Name(value.storage.format()));
    }
  }
  if (packs) {
    Rewriter::Apply(program, Pack);
    RemoveDeadCode(program);
  }
  for (Value& value : program.values) value.storage = {};
  if (std::exchange(program.kv_format, Format::kNone) != Format::kNone)
    widened.emplace("a quantised KV cache");
  if (widened.empty()) return;
  program.notices.push_back(
      fmt::format("costd's own kernels here lack {}, so they run dequantised; `costctl estimate{}` "
                  "costs the model as it is stored",
                  Join({widened.begin(), widened.end()}, " and "),
                  program.differentiated ? "" : " --engine vllm"));
}

}  // namespace costd
