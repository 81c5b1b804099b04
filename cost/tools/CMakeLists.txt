costd_executable(fit_priors SOURCES fit_priors.cc LINK costd_engines)
costd_executable(fit_frameworks
  SOURCES calibration_fit.cc fit_frameworks.cc
  LINK costd_json costd_predict Eigen3::Eigen)
costd_executable(fit_runs SOURCES fit_runs.cc LINK costd_predict)
