collsim_library(calibration PUBLIC collsim::simulator collsim::measurements
                PRIVATE PkgConfig::re2 $<BUILD_INTERFACE:Eigen3::Eigen>)
