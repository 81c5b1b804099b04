#include "cost/records/geometry.h"

#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "cost/records/kernel_reader.h"
#include "runtime/ops/registry.h"

namespace costd {

std::string_view Name(Family family) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"dense", "batched product", "convolution", "convolution gradient", "depthwise", "attention",
       "rows", "elementwise", "window", "copy"});
  return kNames[static_cast<size_t>(family)];
}

Geometry GeometryOf(const KernelCall& kernel) { return KernelReader(kernel).Read(); }

void Normalize(KernelCall& kernel) {
  constexpr size_t kLongestText = 100'000;
  static const auto spellings = [] {
    std::map<std::string, std::string> names;
    for (const OpDef& def : AllOps()) names.emplace(Lowercase(def.name), def.name);
    return names;
  }();
  if (kernel.op.empty()) BadInput("the op is missing; name it as ONNX does, such as Gemm");
  if (kernel.Key().size() > kLongestText) BadInput("its text passes {} characters", kLongestText);
  if (const auto ours = spellings.find(Lowercase(kernel.op)); ours != spellings.end())
    kernel.op = ours->second;
  const std::string dtype = CanonicalDType(kernel.dtype);
  if (dtype.empty())
    BadInput("'{}' is not a dtype; use one such as f32, tf32, bf16, f16 or i8", kernel.dtype);
  kernel.dtype = dtype;
  kernel.inputs = ShapesText(ParseShapes(kernel.inputs));
  kernel.outputs = ShapesText(ParseShapes(kernel.outputs));
  GeometryOf(kernel);
}

}  // namespace costd
