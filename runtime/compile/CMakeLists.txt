costd_library(costd_compile
  SOURCES bind.cc graph_walker.cc op_census.cc resolver.cc specialize.cc trips.cc
  PUBLIC costd_exec costd_passes)
