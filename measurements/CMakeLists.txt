collsim_library(measurements PUBLIC collsim::replay PRIVATE collsim::topology PkgConfig::re2)
