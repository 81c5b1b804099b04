#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/compile/specialize.h"
#include "runtime/count/count.h"
#include "runtime/ir/builder.h"

namespace costd {

// A builder with shorthands for tests. Its shapes are fixed, and its inputs and weights seeded.
class TestProgram : public ProgramBuilder {
 public:
  ValueId In(const Shape& shape, DType dtype = DType::kF32);
  ValueId W(const Shape& shape);
  ValueId Number(double value) { return Constant(Tensor::Scalar(DType::kF32, value)); }
  ValueId operator()(const std::string& op, ValueIds inputs, Attributes attrs = {}) {
    return Op("", op, std::move(inputs), std::move(attrs));
  }
  // Ends the program, with these outputs.
  Program Returning(const ValueIds& outputs);

 private:
  int names_ = 0;
};

enum class Passes : uint8_t { kAll, kRequiredOnly };

SpecializedProgram Specialized(const Program& source);
ProgramCount Counted(const Program& source);
Program Lowered(const Program& source, Passes passes = Passes::kAll);
// Each kernel's op and tail, as in "Conv+Add+Relu".
std::vector<std::string> KernelNames(const Program& source);
std::vector<Floats> Outputs(const Program& source, Passes passes = Passes::kAll,
                            const std::map<std::string, Tensor>& inputs = {});

}  // namespace costd
