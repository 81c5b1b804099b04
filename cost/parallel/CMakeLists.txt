costd_library(costd_parallel
  SOURCES cluster.cc kept_activations.cc kernel_times.cc network.cc plan.cc segment_work.cc
          sharded_model.cc
  PUBLIC costd_engines costd_estimator costd_sharding
  PRIVATE costd_cost costd_json costd_passes costd_record_messages)
