collsim_library(topology HOT COLD files importers PUBLIC collsim::core
                PRIVATE pugixml::pugixml PkgConfig::re2 ${yaml_cpp_target})
collsim_embed(collsim_topology presets)
collsim_embed(collsim_topology catalogue)
