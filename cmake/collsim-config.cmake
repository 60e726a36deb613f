include(CMakeFindDependencyMacro)
foreach(collsim_dependency Boost fmt nlohmann_json PkgConfig pugixml simdjson SQLite3 Threads
                           yaml-cpp ZLIB)
  find_dependency(${collsim_dependency})
endforeach()
pkg_check_modules(re2 REQUIRED QUIET IMPORTED_TARGET re2)
pkg_check_modules(libsodium REQUIRED QUIET IMPORTED_TARGET libsodium)

include(${CMAKE_CURRENT_LIST_DIR}/collsim-targets.cmake)
