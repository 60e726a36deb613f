collsim_library(workloads PUBLIC collsim::traces)
