# Each library may use only those above it.
collsim_library(core PUBLIC fmt::fmt nlohmann_json::nlohmann_json Boost::headers Threads::Threads
                PRIVATE pugixml::pugixml PkgConfig::re2)
collsim_library(topology PUBLIC collsim::core
                PRIVATE pugixml::pugixml PkgConfig::re2 ${yaml_cpp_LIBRARY})
collsim_library(traces PUBLIC collsim::core
                PRIVATE simdjson::simdjson ZLIB::ZLIB SQLite::SQLite3 PkgConfig::re2
                        ${CMAKE_DL_LIBS})
collsim_library(simulator PUBLIC collsim::topology collsim::traces PRIVATE pugixml::pugixml)
add_subdirectory(replay)
add_subdirectory(capture)
collsim_library(calibration PUBLIC collsim::simulator collsim::replay
                PRIVATE PkgConfig::re2 Eigen3::Eigen)
collsim_library(studies PUBLIC collsim::calibration)
collsim_library(report PUBLIC collsim::studies)
collsim_library(cli PUBLIC collsim::report collsim::capture PRIVATE CLI11::CLI11)
target_compile_definitions(collsim_cli PRIVATE COLLSIM_VERSION="${PROJECT_VERSION}")

add_executable(collsim cli/main.cpp)
target_link_libraries(collsim PRIVATE collsim::cli)

collsim_embed(collsim_topology presets)
collsim_embed(collsim_simulator profiles)
