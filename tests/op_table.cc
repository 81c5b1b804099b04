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
  constexpr std::string_view kPaddle = "paddle.";
  std::vector<std::string> paddle;
  std::fputs("| op | runs as | attributes | known when compiled |\n|---|---|---|---|\n", stdout);
  for (const costd::OpDef& def : costd::AllOps()) {
    if (def.name.starts_with(kPaddle)) paddle.emplace_back(def.name.substr(kPaddle.size()));
    if (def.internal || def.name.starts_with(kPaddle)) continue;
    std::vector<std::string> attributes;
    for (const auto& attribute : def.attributes) attributes.emplace_back(attribute.name);
    std::vector<std::string> static_inputs;
    for (const auto& input : def.static_inputs) static_inputs.emplace_back(input.attribute);
    std::puts(fmt::format("| {} | {} | {} | {} |", def.name, HowItRuns(def),
                          costd::Join(attributes, ", "), costd::Join(static_inputs, ", "))
                  .c_str());
  }
  std::puts(
      ("\nPaddle's ops, by their names in Paddle 3: " + costd::Join(paddle, ", ") + ".").c_str());
}
