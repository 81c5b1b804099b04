costd_library(costd_planner
  SOURCES constants.cc formats/deepspeed.cc formats/megatron.cc formats/paddle.cc
          formats/torchtitan.cc frameworks.cc layouts.cc pass_times.cc plan_trace.cc risk.cc
          schedule.cc search.cc settings.cc stages.cc step_memory.cc step_time.cc
  PUBLIC costd_parallel
  PRIVATE costd_cost costd_json)
costd_embed(costd_planner data/frameworks.json kFrameworks)
