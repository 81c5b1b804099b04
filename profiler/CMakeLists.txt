costd_library(costd_profiler
  SOURCES chrome_trace.cc correlation.cc gpu_profile.cc interference.cc profile.cc statistics.cc stopping_rule.cc
  PUBLIC costd_exec
  PRIVATE nlohmann_json::nlohmann_json)
