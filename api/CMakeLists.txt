collsim_library(api PUBLIC collsim::studies collsim::diagnosis collsim::workloads)
target_compile_definitions(collsim_api PRIVATE COLLSIM_VERSION="${PROJECT_VERSION}")
