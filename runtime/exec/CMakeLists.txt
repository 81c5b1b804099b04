costd_library(costd_exec
  SOURCES arena_plan.cc evaluate.cc executable.cc seed.cc weight_files.cc weight_plan.cc
  PUBLIC costd_ops)
