#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "costd/v1/upload.pb.h"
#include "runtime/ir/program.h"

namespace costd {

// Reads a graph. It opens no file: external weights stay as locations. The result has no cycle,
// no undefined value and no unsupported op, and its nodes are in order and uniquely named.
Program ImportProgram(v1::ProgramFormat format, std::string_view source);

// The files that hold a program's weights, sorted.
std::vector<std::string> WeightFileNames(const Program& program);

}  // namespace costd
