cmake_minimum_required(VERSION 3.25)
project(costd VERSION 0.2.0 LANGUAGES CXX)

option(COSTD_BUILD_TESTS "Build the tests and benchmarks" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(runtime)
add_subdirectory(kernels/cpu)
add_subdirectory(profiler)
add_subdirectory(cost)
add_subdirectory(server)
add_subdirectory(client)

if(COSTD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
