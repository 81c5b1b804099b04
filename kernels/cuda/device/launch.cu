#include "kernels/cuda/device/dispatch.h"

namespace costd::cuda {

// Its name is what profiles show.
template <typename Params, typename T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads)
    Kernel(const __grid_constant__ Params params, const __grid_constant__ Arguments arguments) {
  static_assert(sizeof(Params) + sizeof(Arguments) <= 4096, "a launch has no room for more");
  Run<T, kWidth>(params, arguments);
}

namespace {

struct Launcher {
  const Arguments& arguments;
  cudaStream_t stream;

  template <typename T, int kWidth, typename Params>
  void Start(const Params& params) const {
    const auto blocks = static_cast<unsigned int>(params.grid.blocks);
    Kernel<Params, T, kWidth><<<blocks, kBlockThreads, 0, stream>>>(params, arguments);
  }
};

}  // namespace

void Launch(const OwnKernel& kernel, const Arguments& arguments, void* stream) {
  Dispatch(kernel, Launcher{arguments, static_cast<cudaStream_t>(stream)});
}

}  // namespace costd::cuda
