collsim_library(core PUBLIC fmt::fmt nlohmann_json::nlohmann_json Boost::headers Threads::Threads
                PRIVATE pugixml::pugixml PkgConfig::re2)
collsim_library(topology PUBLIC collsim::core
                PRIVATE pugixml::pugixml PkgConfig::re2 ${yaml_cpp_target})
collsim_library(traces PUBLIC collsim::core
                PRIVATE simdjson::simdjson ZLIB::ZLIB SQLite::SQLite3 PkgConfig::re2
                        ${CMAKE_DL_LIBS})
target_include_directories(collsim_traces SYSTEM PRIVATE ${protozero_INCLUDE_DIR})
collsim_library(simulator PUBLIC collsim::topology collsim::traces PRIVATE pugixml::pugixml)
add_subdirectory(replay)
add_subdirectory(capture)
collsim_library(calibration PUBLIC collsim::simulator collsim::replay
                PRIVATE PkgConfig::re2 $<BUILD_INTERFACE:Eigen3::Eigen>)
collsim_library(studies PUBLIC collsim::calibration)
collsim_library(report PUBLIC collsim::studies)
collsim_library(cli PUBLIC collsim::report collsim::capture PRIVATE CLI11::CLI11)
target_compile_definitions(collsim_cli PRIVATE COLLSIM_VERSION="${PROJECT_VERSION}")

# Little of the tests' time goes into these, and optimising sanitized code takes long.
if(CMAKE_BUILD_TYPE STREQUAL "Sanitize" AND NOT COLLSIM_FUZZ)
  foreach(folder traces replay capture studies report cli)
    target_compile_options(collsim_${folder} PRIVATE -O0)
  endforeach()
endif()

add_executable(collsim cli/main.cpp)
target_link_libraries(collsim PRIVATE collsim::cli)

collsim_embed(collsim_topology presets)
collsim_embed(collsim_simulator profiles)
collsim_embed_page(collsim_report ${CMAKE_CURRENT_SOURCE_DIR}/report/html)

collsim_check_layers(core topology traces simulator replay capture calibration studies report cli)

if(COLLSIM_BUILD_PYTHON)
  add_subdirectory(python)
endif()
