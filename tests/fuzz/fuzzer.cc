// libFuzzer's entry for every reader of files; COSTD_FUZZ_TARGET picks one. A model that imports is
// counted too. Any exception but costd's own error for bad or too large input is a finding.

#include <cstdlib>
#include <map>

#include "base/error.h"
#include "cost/parallel/cluster.h"
#include "cost/profiles/record_file.h"
#include "cost/profiles/training_log.h"
#include "cost/records/limits.h"
#include "cost/report/static_file.h"
#include "cost/serving/load.h"
#include "kernels/cpu/cpu_backend.h"
#include "runtime/compile/training.h"
#include "runtime/count/count.h"
#include "runtime/exec/evaluate.h"
#include "runtime/import/import.h"
#include "runtime/import/onnx_split.h"
#include "runtime/import/paddle/weights.h"
#include "runtime/import/transformer/safetensors.h"

namespace costd {
namespace {

void CountOnce(const Program& program) {
  Bindings bindings;
  for (const ProgramInput& input : program.inputs) {
    if (!input.dims) continue;
    Shape& shape = bindings.shapes[program.values[input.value].name];
    for (const Dim& dim : *input.dims) shape.push_back(dim.size.value_or(2));
  }
  static cpu::CpuBackend backend(1);
  std::vector<std::string> notices;
  CountProgram(program, BindInputs(program, bindings, notices), EvaluatorOn(backend));
}

void Count(Program program) {
  CountOnce(program);
  AddTrainingStep(program, {});
  CountOnce(program);
}

// The model, and then after this mark its weight file.
void ReadPaddle(std::string_view bytes) {
  constexpr std::string_view kMark = "|weights|";
  const size_t mark = bytes.find(kMark);
  Program program = ImportProgram(v1::PROGRAM_FORMAT_PADDLE, bytes.substr(0, mark));
  if (mark != std::string_view::npos)
    paddle::MatchRecords(program, bytes.substr(mark + kMark.size()));
  Count(std::move(program));
}

void ReadRecords(std::string_view bytes) {
  const RecordFile file = ReadRecordFile(bytes, {});
  for (const DeviceSpec& spec : file.specs) RequirePlausible(spec, {});
  for (const Record& record : file.profile ? file.profile->Records() : file.rows)
    WhyImpossible(record, &BuiltinSpecs().back());
}

void ReadWeights(std::string_view bytes) {
  for (const auto& [name, tensor] : ReadSafetensors(bytes)) {
    if (tensor.IsFloat()) tensor.ToFloats(std::vector<float>(Product(tensor.shape)).data());
  }
}

template <v1::ProgramFormat kFormat>
void Read(std::string_view bytes) {
  Count(ImportProgram(kFormat, bytes));
}

void Fuzz(std::string_view bytes) {
  static const std::map<std::string, void (*)(std::string_view)> targets = {
      {"onnx", [](std::string_view file) { Read<v1::PROGRAM_FORMAT_ONNX>(SplitOffWeights(file)); }},
      {"pdmodel", ReadPaddle},
      {"paddle_json", Read<v1::PROGRAM_FORMAT_PADDLE_JSON>},
      {"config", Read<v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG>},
      {"program", Read<v1::PROGRAM_FORMAT_PROGRAM>},
      {"safetensors", ReadWeights},
      {"records", ReadRecords},
      {"training_log", [](std::string_view file) { ReadTrainingLog(file); }},
      {"cluster", [](std::string_view file) { parallel::ReadClusterFile(file); }},
      {"trace", [](std::string_view file) { serving::ReadTrace(file); }},
      {"static_table", [](std::string_view file) { ReadStaticFile(file); }}};
  static const char* const name = std::getenv("COSTD_FUZZ_TARGET");
  try {
    targets.at(name != nullptr ? name : "onnx")(bytes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kTooLarge) throw;
  }
}

}  // namespace
}  // namespace costd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  costd::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
