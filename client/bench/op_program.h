#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "costd/v1/program.pb.h"

namespace costd::bench {

// One op of a suite, at one size.
struct OpCase {
  std::string op;
  // As in "x=8x64;weight=const:64x64;index=i64:8;-;=2".
  std::string inputs;
  Json attrs = Json::object();
  std::string dtype = "f32";
  int outputs = 1;
  // Ops of one input that follow it.
  std::vector<std::string> then;
  bool backward = false;
};

v1::Program ProgramOf(const OpCase& op);
// Its tensors and attributes, as Paddle's static table spells them.
std::string StaticConfigOf(const OpCase& op);

}  // namespace costd::bench
