costd_executable(runtime_benchmark
  SOURCES runtime_benchmark.cc
  LINK costd_cost costd_cpu costd_import benchmark::benchmark)
