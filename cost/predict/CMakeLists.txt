costd_library(costd_predict
  SOURCES accuracy_rows.cc calibration.cc clusters.cc estimate.cc factor_fit.cc inspect.cc
          launch_times.cc local_devices.cc observations.cc op_estimates.cc op_queries.cc plan_fixes.cc
          plan_job.cc planning.cc stored_plans.cc training_observations.cc
          program_cost.cc quotes.cc ranking.cc record_export.cc record_import.cc run_factors.cc
          run_priors.cc served_model.cc serving_estimate.cc serving_load.cc serving_observations.cc
          serving_plan.cc snapshot.cc stack.cc step_time.cc stored_runs.cc stored_serving_runs.cc
          unfolding.cc workload.cc
  PUBLIC costd_cost costd_cpu costd_engines costd_planner costd_serving costd_store
  PRIVATE costd_engine_profiles costd_import costd_json costd_passes Eigen3::Eigen)
# Eigen is slow to compile, and the others need none of it.
set_source_files_properties(factor_fit.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(costd_predict PRIVATE COSTD_VERSION="${PROJECT_VERSION}")
costd_embed(costd_predict data/run_priors.json kRunPriors)
