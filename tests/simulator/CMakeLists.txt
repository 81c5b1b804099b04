# The back end's own code on a GPU that is made up. What it does not define comes from the real
# libraries, as far as they work without a driver.
add_library(simulated_gpu MODULE blas.cc cupti.cc device.cc dnn.cc libraries.cc runtime.cc threads.cc)
costd_configure_target(simulated_gpu)
target_compile_options(simulated_gpu PRIVATE -fopenmp-simd)
target_compile_definitions(simulated_gpu PRIVATE COSTD_DRIVER_STUB="${CUDA_cuda_driver_LIBRARY}")
target_link_libraries(simulated_gpu PRIVATE
  costd_cuda_calls CUDA::cudart ${cudnn_library} ${CMAKE_DL_LIBS})
target_link_options(simulated_gpu PRIVATE LINKER:-Bsymbolic-functions,--no-undefined)
get_filename_component(cupti_folder ${cupti_library} DIRECTORY)
set_target_properties(simulated_gpu PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  BUILD_RPATH ${cupti_folder})
