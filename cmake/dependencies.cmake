# The libraries that collsim is built on. Names all that are missing, and not only the first.
find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
find_package(Boost 1.74 CONFIG QUIET)
find_package(Eigen3 CONFIG QUIET)
foreach(package CLI11 fmt nlohmann_json pugixml simdjson SQLite3 yaml-cpp ZLIB)
  find_package(${package} QUIET)
endforeach()
if(PkgConfig_FOUND)
  pkg_check_modules(re2 QUIET IMPORTED_TARGET re2)
  pkg_check_modules(libsodium QUIET IMPORTED_TARGET libsodium)
endif()
find_path(protozero_INCLUDE_DIR protozero/pbf_reader.hpp)
set(protozero_FOUND ${protozero_INCLUDE_DIR})

set(names PkgConfig Boost CLI11 Eigen3 fmt nlohmann_json protozero pugixml re2 simdjson SQLite3
          yaml-cpp ZLIB libsodium)
set(debian_names pkg-config libboost-dev libcli11-dev libeigen3-dev libfmt-dev nlohmann-json3-dev
                 libprotozero-dev libpugixml-dev libre2-dev libsimdjson-dev libsqlite3-dev
                 libyaml-cpp-dev zlib1g-dev libsodium-dev)
set(missing "")
foreach(name debian_name IN ZIP_LISTS names debian_names)
  if(NOT ${name}_FOUND)
    string(APPEND missing " ${debian_name}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "Libraries are missing. On Debian, run\n  apt-get install${missing}\n"
                      "Without root, build in the conda environment of environment.yml.")
endif()

# Version 0.8 renamed its target.
if(TARGET yaml-cpp::yaml-cpp)
  set(yaml_cpp_target yaml-cpp::yaml-cpp)
else()
  set(yaml_cpp_target yaml-cpp)
endif()
