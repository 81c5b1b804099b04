costd_library(costd_base
  SOURCES error.cc file.cc hash.cc text.cc
  PUBLIC fmt::fmt
  PRIVATE PkgConfig::xxhash)
