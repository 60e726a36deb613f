# Each library may use only those above it.
collsim_library(core PUBLIC fmt::fmt nlohmann_json::nlohmann_json Boost::headers Threads::Threads
                PRIVATE pugixml::pugixml)
collsim_library(topology PUBLIC collsim::core PRIVATE pugixml::pugixml)
collsim_library(simulator PUBLIC collsim::topology PRIVATE pugixml::pugixml)
collsim_library(calibration PUBLIC collsim::simulator PRIVATE PkgConfig::re2)

collsim_embed(collsim_topology presets)
collsim_embed(collsim_simulator profiles)
