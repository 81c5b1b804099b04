costd_library(costd_sharding
  SOURCES attention_cores.cc device_program.cc forward_graph.cc layers.cc placement.cc
  PUBLIC costd_compile)
