#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "runtime/ir/program.h"

namespace costd {

// Writes a program in C++. Shapes are checked later, when the program is specialised.
//
//   ProgramBuilder builder;
//   ValueId x = builder.Input("x", DType::kF32, {"batch", "4"});
//   builder.Output("y", builder.Op("dense", "MatMul", {x, builder.Weight("w", {4, 2})}));
//   Program program = std::move(builder).Build();
class ProgramBuilder {
 public:
  // Each dim is a size or a symbol.
  ValueId Input(std::string name, DType dtype, const std::vector<std::string>& dims);
  // A weight with no data; it is seeded.
  ValueId Weight(std::string name, Shape shape);
  ValueId Constant(Tensor data);
  // An empty or repeated name is made unique. What stands before its last dot is its scope.
  ValueId Op(const std::string& name, std::string op, ValueIds inputs, Attributes attrs = {});
  void Output(std::string name, ValueId value);
  Program& program() { return program_; }

  Program Build() && { return std::move(program_); }

 private:
  Program program_;
  UniqueNames node_names_;
};

// "encoder.layer.0.dense.MatMul" gives "encoder/layer.0/dense".
std::string ScopeOfDottedName(const std::string& name);

// "224" is a size, "batch" a symbol, and "", "?" or a negative number is unknown.
Dim ParseDim(const std::string& text);

}  // namespace costd
