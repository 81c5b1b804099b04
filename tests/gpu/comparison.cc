#include "tests/gpu/comparison.h"

#include <gmock/gmock.h>

#include <cmath>

#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/loader.h"

namespace costd::cuda {

CudaBackend& TestedBackend() {
  // Never destroyed: the CUDA runtime may have gone by then.
  static auto* backend = new CudaBackend(OpenGpu(0).release(), *new cpu::CpuBackend(2));
  return *backend;
}

PassOptions OnGpuIn(const std::string& dtype) {
  return {.precision = dtype == "tf32" ? DType::kF32 : ParseDType(dtype),
          .native_halves = TestedBackend().NativeHalves(),
          .for_gpu = true,
          .tf32 = dtype == "tf32"};
}

std::vector<Floats> ResultsOn(Backend& backend, const Program& source, const PassOptions& options,
                              const std::map<std::string, Tensor>& inputs) {
  Executable executable(Lowered(source, Passes::kAll, options), backend);
  Scope scope;
  executable.Load({}, inputs, scope);
  for (; scope.run_number < 2; ++scope.run_number) executable.Run();
  std::vector<Floats> results;
  for (const ProgramOutput& output : executable.program().outputs) {
    if (output.hidden) continue;
    const TensorType& type = executable.program().type(output.value);
    results.push_back(Tensor::FromBytes(type, executable.BytesOf(output.value)).ToDoubles());
  }
  for (const auto& [name, variable] : scope.variables) {
    const Tensor copy(variable.type());
    backend.Download(variable.data(), copy.type().bytes(), copy.data());
    results.push_back(copy.ToDoubles());
  }
  return results;
}

void ExpectConforms(const Program& source, const std::string& dtype,
                    const std::map<std::string, Tensor>& inputs) {
  const std::vector<Floats> wanted = ResultsOn(TestedBackend().host(), source, {}, inputs);
  const std::vector<Floats> found = ResultsOn(TestedBackend(), source, OnGpuIn(dtype), inputs);
  // Of each result's largest element: some roundings of that precision.
  const double tolerance = dtype == "f32" ? 1e-4 : dtype == "bf16" ? 4e-2 : 6e-3;
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    ASSERT_EQ(found[i].size(), wanted[i].size());
    double scale = 1e-2;
    for (const double value : wanted[i]) scale = std::max(scale, std::abs(value));
    for (size_t at = 0; at < wanted[i].size(); ++at) {
      ASSERT_NEAR(found[i][at], wanted[i][at], tolerance * scale)
          << "element " << at << " of result " << i << " in " << dtype;
    }
  }
}

}  // namespace costd::cuda
