#pragma once

#include <string_view>

namespace costd::paddle {

// How both of Paddle's formats spell one of the ops that runtime/ops/paddle defines. Each list is
// joined by spaces.
struct OpSpelling {
  // As in the JSON format. The op's definition is "paddle." and this.
  std::string_view name;
  // Its types in a .pdmodel, where they differ from `name`.
  std::string_view old_types;
  // In the order of the JSON format, each as its slots in a .pdmodel, of which the first in use
  // counts: "A|B". "attr=A|B" stands for the attribute `attr`, and "-A" is not needed.
  std::string_view operands = "X";
  // Attributes that a .pdmodel names otherwise, as "old>new".
  std::string_view renames;
  // Like operands. Later results are never needed.
  std::string_view results = "Out";
};

// Null for an op that costd lacks.
const OpSpelling* FindByName(std::string_view name);
const OpSpelling* FindByOldType(std::string_view type);

}  // namespace costd::paddle
