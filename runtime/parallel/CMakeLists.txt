costd_library(costd_sharding
  SOURCES context.cc device_program.cc experts.cc forward_graph.cc layers.cc placement.cc
  PUBLIC costd_compile)
