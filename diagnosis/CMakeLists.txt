collsim_library(diagnosis PUBLIC collsim::calibration PRIVATE PkgConfig::re2)
