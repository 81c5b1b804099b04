costd_library(costd_cost
  SOURCES report.cc signature.cc
  PUBLIC costd_messages costd_profiler)

costd_library(costd_store
  SOURCES store/blob_cache.cc store/migrations.cc store/rows.cc store/sqlite.cc store/store.cc
  PUBLIC costd_base costd_messages
  PRIVATE PkgConfig::sqlite)
