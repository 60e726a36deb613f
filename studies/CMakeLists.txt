collsim_library(studies PUBLIC collsim::calibration)
