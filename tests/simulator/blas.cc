// cuBLASLt's product, from its documentation: column-major, and told of everything by descriptors.
// Those are the real library's, which checks each attribute.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "tests/simulator/device.h"

#define REAL(name)                                                                   \
  [](auto... arguments) {                                                            \
    static auto* real =                                                              \
        reinterpret_cast<decltype(&(name))>(RealSymbol("libcublasLt.so.13", #name)); \
    return real(arguments...);                                                       \
  }

using namespace costd::simulator;
using costd::DType;

namespace {

constexpr size_t kWorkspaceBytes = 4096;

template <typename T, typename Getter, typename Owner, typename Attribute>
T Get(const Getter& getter, Owner owner, Attribute attribute) {
  T value{};
  size_t written = 0;
  Require(getter(owner, attribute, static_cast<void*>(&value), sizeof(T), &written) ==
              CUBLAS_STATUS_SUCCESS,
          "an attribute that cuBLASLt has");
  return value;
}

template <typename T>
T Of(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute) {
  return Get<T>(REAL(cublasLtMatmulDescGetAttribute), operation, attribute);
}

struct Matrix {
  explicit Matrix(cublasLtMatrixLayout_t layout, int32_t operation = CUBLAS_OP_N) {
    const auto getter = REAL(cublasLtMatrixLayoutGetAttribute);
    const auto type = Get<uint32_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
    dtype = type == CUDA_R_16F    ? DType::kF16
            : type == CUDA_R_16BF ? DType::kBF16
            : type == CUDA_R_32F  ? DType::kF32
                                  : DType::kF64;
    rows = static_cast<int64_t>(Get<uint64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_ROWS));
    columns = static_cast<int64_t>(Get<uint64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_COLS));
    column_stride = Get<int64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_LD);
    batch = Get<int32_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    batch_stride = Get<int64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    Require(Get<int32_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL,
            "column-major order");
    Require(column_stride >= rows, "a leading dimension no less than the rows");
    if (operation == CUBLAS_OP_T) Transpose();
  }

  void Transpose() {
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }

  int64_t At(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * batch_stride + row * row_stride + column * column_stride;
  }

  template <typename T>
  std::vector<T> Rows(const std::byte* data, int64_t matrix) const {
    std::vector<T> values(rows * columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        values[row * columns + column] = static_cast<T>(Read(data, dtype, At(matrix, row, column)));
    }
    return values;
  }

  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = 1;
  int64_t column_stride;
  int64_t batch;
  int64_t batch_stride;
};

// D = epilogue(alpha * A x B + beta * C + bias), with a bias for each row.
struct Product {
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix d;
  uint32_t epilogue;
  const std::byte* bias;
  std::array<std::byte*, 4> data;
  double alpha;
  double beta;

  template <typename T>
  void Run() const {
    Matrix b_transposed = b;
    b_transposed.Transpose();
    for (int64_t matrix = 0; matrix < d.batch; ++matrix) {
      const std::vector<T> rows = a.Rows<T>(data[0], matrix);
      const std::vector<T> columns = b_transposed.Rows<T>(data[1], matrix);
      for (int64_t i = 0; i < d.rows; ++i) {
        for (int64_t j = 0; j < d.columns; ++j) {
          double x = alpha * Dot(&rows[i * a.columns], &columns[j * a.columns], a.columns);
          if (beta != 0) x += beta * Read(data[2], c.dtype, c.At(matrix, i, j));
          if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) x += Read(bias, d.dtype, i);
          if ((epilogue & CUBLASLT_EPILOGUE_RELU) != 0) x = std::max(x, 0.0);
          if ((epilogue & CUBLASLT_EPILOGUE_GELU) != 0)
            x *= (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
          Write(data[3], d.dtype, d.At(matrix, i, j), x);
        }
      }
    }
  }
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }
const char* cublasLtGetStatusString(cublasStatus_t status) {
  return REAL(cublasLtGetStatusString)(status);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static int context = 0;
  *handle = reinterpret_cast<cublasLtHandle_t>(&context);
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t /*handle*/) { return CUBLAS_STATUS_SUCCESS; }

// The real library is large, so it is opened only for a program that has a product.
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return REAL(cublasLtMatmulDescCreate)(made, compute, scale);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return REAL(cublasLtMatmulDescDestroy)(operation);
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return REAL(cublasLtMatmulDescSetAttribute)(operation, attribute, value, bytes);
}
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return REAL(cublasLtMatrixLayoutCreate)(made, type, rows, columns, leading);
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return REAL(cublasLtMatrixLayoutDestroy)(layout);
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t bytes) {
  return REAL(cublasLtMatrixLayoutSetAttribute)(layout, attribute, value, bytes);
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* made) {
  return REAL(cublasLtMatmulPreferenceCreate)(made);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return REAL(cublasLtMatmulPreferenceDestroy)(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  return REAL(cublasLtMatmulPreferenceSetAttribute)(preference, attribute, value, bytes);
}

// Its kernel needs all the alignment that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int /*wanted*/, cublasLtMatmulHeuristicResult_t* results,
    int* found) {
  const bool fused =
      Of<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE) != CUBLASLT_EPILOGUE_DEFAULT;
  if (Has("no_libraries") || (fused && (Has("no_fusion") || Matrix(d).dtype == DType::kF64)))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto getter = REAL(cublasLtMatmulPreferenceGetAttribute);
  Require(Get<uint64_t>(getter, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) >=
              kWorkspaceBytes,
          "a workspace");
  *results = {.workspaceSize = kWorkspaceBytes};
  uint64_t* promised = results->algo.data;
  for (const auto attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    *promised++ = Get<uint32_t>(getter, preference, attribute);
  }
  *promised = Of<uintptr_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const bool doubles = Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_64F;
  const auto scalar = [=](const void* at) {
    return Read(static_cast<const std::byte*>(at), doubles ? DType::kF64 : DType::kF32, 0);
  };
  const Product product{Matrix(a_layout, Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA)),
                        Matrix(b_layout, Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB)),
                        Matrix(c_layout),
                        Matrix(d_layout),
                        Of<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE),
                        OnHost(Of<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER)),
                        {OnHost(a), OnHost(b), OnHost(c), OnHost(d)},
                        scalar(alpha),
                        scalar(beta)};
  Require(product.a.rows == product.d.rows && product.b.columns == product.d.columns &&
              product.a.columns == product.b.rows,
          "matrices that fit together");
  Require(product.a.batch == product.d.batch && product.b.batch == product.d.batch,
          "one batch count");
  Require(product.a.dtype == product.d.dtype && product.b.dtype == product.d.dtype &&
              doubles == (product.d.dtype == DType::kF64),
          "one type");
  const auto compute = Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  Require(tf32 ? product.d.dtype == DType::kF32
               : compute == (doubles ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F),
          "a compute type that suits the data");
  const auto aligned = [](const void* at, uint64_t bytes) {
    return reinterpret_cast<uintptr_t>(at) % bytes == 0;
  };
  for (size_t i = 0; i < 4; ++i)
    Require(aligned(product.data[i], algorithm->data[i]), "matrices as aligned as promised");
  Require(product.bias == nullptr || aligned(product.bias, algorithm->data[4]),
          "a bias as aligned as promised");
  Require(aligned(workspace, 256) && workspace_bytes >= kWorkspaceBytes, "its workspace");
  const auto run = [=] {
    std::memset(OnHost(workspace), 0xFF, kWorkspaceBytes);
    if (doubles) {
      product.Run<double>();
    } else {
      product.Run<float>();
    }
  };
  Enqueue({.name = tf32 ? "simulated_gemm_tf32" : "simulated_gemm", .run = run}, stream);
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
