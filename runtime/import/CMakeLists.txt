# Apart, because clients use it and must not need libonnx.
costd_library(costd_onnx_split
  SOURCES onnx_split.cc
  PUBLIC costd_base
  PRIVATE protobuf::libprotobuf)

costd_library(costd_import
  SOURCES builtin.cc import.cc onnx_import.cc onnx_tensor.cc op_census.cc program_message.cc
          value_scope.cc
  PUBLIC costd_ir costd_messages
  PRIVATE costd_ops costd_onnx_split ONNX::onnx ONNX::onnx_proto)
