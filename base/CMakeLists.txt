costd_library(costd_base
  SOURCES error.cc file.cc hash.cc text.cc
  PUBLIC absl::flat_hash_map fmt::fmt
  PRIVATE PkgConfig::xxhash)

costd_library(costd_json SOURCES json.cc PUBLIC costd_base nlohmann_json::nlohmann_json)
