collsim_library(replay PUBLIC collsim::traces)
