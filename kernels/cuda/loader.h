#pragma once

#include "kernels/cuda/gpu.h"

// Loads libcostd_cuda.so: from COSTD_CUDA_LIBRARY, or else from libexec/costd beside this program's
// folder. Only a worker calls these, so that no server holds the driver.
namespace costd::cuda {

// Where GPUs cannot be used, it says why.
Inventory SurveyGpus(bool lists_optional_libraries);

std::unique_ptr<Gpu> OpenGpu(int index);

}  // namespace costd::cuda
