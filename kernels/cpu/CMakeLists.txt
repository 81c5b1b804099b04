costd_library(costd_cpu
  SOURCES cpu_backend.cc host.cc strided_loop.cc strided_copy.cc elementwise_loop.cc
          convert_rows.cc
          copies.cc elementwise.cc indexing.cc reductions.cc resize.cc sequences.cc
          onednn/convolution.cc onednn/matmul.cc onednn/normalization.cc onednn/pooling.cc
          onednn/primitive_kernel.cc
          simd/binary_rows.cc simd/log_softmax.cc simd/unary_rows.cc simd/weighted_rows.cc
  PUBLIC costd_exec
  PRIVATE DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)

# Baseline, AVX2 and AVX-512, picked at run time. The variants between add only compile time.
target_compile_definitions(costd_cpu PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")
# Plain loops over pairs of types, which only -O3 vectorises.
set_source_files_properties(convert_rows.cc PROPERTIES COMPILE_OPTIONS -O3)
