#pragma once

#include "kernels/cuda/cuda_backend.h"
#include "tests/support/programs.h"

namespace costd::cuda {

// gpu:0, or the simulator if COSTD_CUDA_LIBRARY names it. Throws if there is none.
CudaBackend& TestedBackend();

// "f32", "tf32", "bf16" or "f16", as the back end takes it.
PassOptions OnGpuIn(const std::string& dtype);

// The outputs of the last of two runs, and then the variables.
std::vector<Floats> ResultsOn(Backend& backend, const Program& source, const PassOptions& options,
                              const std::map<std::string, Tensor>& inputs = {});

// Expects the GPU in that precision to give what the CPU gives in f32.
void ExpectConforms(const Program& source, const std::string& dtype = "f32",
                    const std::map<std::string, Tensor>& inputs = {});

}  // namespace costd::cuda
