collsim_library(core HOT PUBLIC fmt::fmt nlohmann_json::nlohmann_json Boost::headers Threads::Threads
                PRIVATE pugixml::pugixml PkgConfig::re2)
