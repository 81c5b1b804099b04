costd_library(costd_client
  SOURCES cpp/client.cc cpp/model_source.cc cpp/npy.cc cpp/program_json.cc
  PUBLIC costd_base costd_rpc
  PRIVATE costd_ir costd_json costd_onnx_split)

costd_library(costd_costctl_text
  SOURCES costctl/conversion_text.cc costctl/inspection_text.cc costctl/json_text.cc
          costctl/estimate_text.cc costctl/listings.cc
          costctl/progress_line.cc costctl/report_text.cc costctl/static_text.cc costctl/table.cc
  PUBLIC costd_base costd_messages)

costd_executable(costctl
  SOURCES costctl/command_steps.cc costctl/commands.cc costctl/estimate_commands.cc
          costctl/estimate_syntax.cc costctl/main.cc costctl/model_flags.cc
          costctl/model_syntax.cc costctl/session.cc costctl/syntax.cc
  LINK costd_client costd_costctl_text costd_server_flags spdlog::spdlog)
