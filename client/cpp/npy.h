#pragma once

#include <string>
#include <string_view>

#include "costd/v1/tensor.pb.h"

// NumPy's .npy files.
namespace costd {

// Takes versions 1 to 3, either byte order, and C or Fortran order. The result has no name.
v1::Tensor ParseNpy(std::string_view file);

// What comes before the data. NumPy has no bf16, so that is written as raw pairs of bytes, which
// is how ml_dtypes saves it.
std::string NpyHeader(const v1::TensorInfo& tensor);

}  // namespace costd
