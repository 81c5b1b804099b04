// Prints the table of docs/ops.md from the op definitions.

#include <fmt/format.h>

#include "base/text.h"
#include "runtime/ops/registry.h"

namespace {

std::string_view HowItRuns(const costd::OpDef& def) {
  if (!def.infer) return "rewritten";
  return def.view ? "view" : "kernel";
}

}  // namespace

int main() {
  std::fputs("| op | runs as | attributes | known when compiled |\n|---|---|---|---|\n", stdout);
  for (const costd::OpDef& def : costd::AllOps()) {
    if (def.internal) continue;
    std::vector<std::string> attributes;
    for (const auto& attribute : def.attributes) attributes.emplace_back(attribute.name);
    std::vector<std::string> static_inputs;
    for (const auto& input : def.static_inputs) static_inputs.emplace_back(input.attribute);
    std::puts(fmt::format("| {} | {} | {} | {} |", def.name, HowItRuns(def),
                          costd::Join(attributes, ", "), costd::Join(static_inputs, ", "))
                  .c_str());
  }
}
