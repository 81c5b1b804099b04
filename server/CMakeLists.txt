costd_library(costd_server
  SOURCES channel.cc compilation.cc conversion_checks.cc convert_job.cc coordinator.cc
          inspect.cc job.cc op_queries.cc options.cc server.cc session_relay.cc
          session_worker.cc shared_buffers.cc survey.cc worker.cc worker_process.cc workload.cc
          calibration.cc catalogue.cc estimate.cc excerpt.cc forecaster.cc ranking.cc
          record_transfer.cc doctor.cc gpus.cc worker_device.cc
          call_stats.cc catalogues.cc filing.cc log.cc op_estimates.cc operations.cc programs.cc
          quotes.cc turns.cc heap.cc clusters.cc planning.cc nightly.cc
          rpc/access.cc rpc/gate.cc rpc/query_calls.cc rpc/service.cc rpc/thread_pool.cc
  PUBLIC costd_api
  PRIVATE costd_convert costd_cost costd_cpu costd_cuda_plans costd_import costd_json costd_onnx_split
          costd_passes costd_store costd_engine_profiles costd_planner costd_program_cost costd_worker_messages spdlog::spdlog)
costd_embed(costd_server data/static_op_benchmark.json kStaticTable)
target_compile_definitions(costd_server PUBLIC COSTD_VERSION="${PROJECT_VERSION}")

costd_library(costd_cli11 SOURCES cli11.cc PUBLIC CLI11::CLI11)
target_compile_definitions(costd_cli11 PUBLIC CLI11_COMPILE)
costd_library(costd_server_flags SOURCES flags.cc PUBLIC costd_server costd_cli11)

costd_executable(costd
  SOURCES daemon/library_logs.cc daemon/main.cc daemon/metrics.cc daemon/private_socket.cc
          daemon/settings.cc
  LINK costd_server_flags costd_cpu costd_health_messages absl::log_initialize absl::log_sink_registry
       gRPC::grpc++_reflection prometheus-cpp::pull)

if(costd_has_cuda)
  add_dependencies(costd_server costd_cuda)
endif()

if(COSTD_TCMALLOC)
  target_compile_definitions(costd_server PRIVATE COSTD_TCMALLOC)
  target_link_libraries(costd_server PRIVATE ${tcmalloc_library})
endif()
