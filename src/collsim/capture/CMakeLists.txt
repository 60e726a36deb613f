collsim_library(capture PUBLIC collsim::traces)
