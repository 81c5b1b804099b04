costd_library(costd_engine_profiles
  SOURCES framework_ops.cc nccl_log.cc onnx_runtime.cc op_events.cc
          openvino.cc paddle.cc profile.cc pytorch.cc
          record_file.cc serving_results.cc trace_repair.cc training_log.cc
  PUBLIC costd_json costd_records costd_regression
  PRIVATE costd_gzip costd_ops pugixml::pugixml re2::re2)
