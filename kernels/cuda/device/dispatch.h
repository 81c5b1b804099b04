#pragma once

#include "kernels/cuda/device/indexing.h"
#include "kernels/cuda/device/map.h"
#include "kernels/cuda/device/reduce.h"
#include "kernels/cuda/device/rows.h"
#include "kernels/cuda/device/update.h"
#include "kernels/cuda/device/windows.h"

namespace costd::cuda {

// Calls launcher.Start<T, kWidth>(params), with the type and width that the kernel's grid names.
template <typename Launcher>
void Dispatch(const OwnKernel& kernel, const Launcher& launcher) {
  const auto start = [&]<typename Params>(const Params& params) {
    if (params.grid.wide) return launcher.template Start<float, Params::kWidth>(params);
    if constexpr (std::is_same_v<Params, Map> || std::is_same_v<Params, Reduce> ||
                  std::is_same_v<Params, Scan> || std::is_same_v<Params, Index>) {
      if (params.grid.compute == DType::kF64) return launcher.template Start<double, 1>(params);
      if (params.grid.compute == DType::kI64) return launcher.template Start<int64_t, 1>(params);
      if (params.grid.compute == DType::kU64) return launcher.template Start<uint64_t, 1>(params);
    }
    return launcher.template Start<float, 1>(params);
  };
  std::visit(start, kernel);
}

}  // namespace costd::cuda
