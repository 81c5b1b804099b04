#include "runtime/import/import.h"

#include <set>

#include "base/error.h"
#include "runtime/import/builtin.h"
#include "runtime/import/onnx_import.h"
#include "runtime/import/program_message.h"

namespace costd {

Program ImportProgram(v1::ProgramFormat format, std::string_view source) {
  Program program;
  if (format == v1::PROGRAM_FORMAT_ONNX) {
    program = ImportOnnx(source);
  } else if (format == v1::PROGRAM_FORMAT_PROGRAM) {
    program = ImportProgramMessage(source);
  } else if (format == v1::PROGRAM_FORMAT_BUILTIN) {
    program = BuildBuiltin(source);
  } else {
    BadInput("the program's format is unknown; set it in the first message of the upload");
  }
  if (program.outputs.empty()) BadInput("the graph has no outputs, so there is nothing to compute");
  return program;
}

std::vector<std::string> WeightFileNames(const Program& program) {
  std::set<std::string> names;
  for (const Value& value : program.values) {
    if (value.location) names.insert(value.location->file);
  }
  return {names.begin(), names.end()};
}

}  // namespace costd
