#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "costd/v1/upload.pb.h"
#include "runtime/ir/program.h"

namespace costd {

// Reads a graph. It opens no file: external weights stay as locations. The result has no cycle,
// no undefined value, and its nodes are in order and uniquely named.
Program ImportProgram(v1::ProgramFormat format, std::string_view source);

// The files that hold a program's weights, sorted.
std::vector<std::string> WeightFileNames(const Program& program);

// The small constants in those files that can bear on a shape or a count.
ValueIds ExternalShapeConstants(const Program& program);

}  // namespace costd
