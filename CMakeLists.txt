cmake_minimum_required(VERSION 3.25)
project(collsim VERSION 0.1.0 LANGUAGES CXX)

option(COLLSIM_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The libraries also go into shared objects, such as the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)
# Designated initialisers leave defaulted members out on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

# Each shared library adds to the start-up of every command.
set(ZLIB_USE_STATIC_LIBS ON)
find_library(SQLite3_LIBRARY NAMES libsqlite3.a sqlite3)
find_library(yaml_cpp_LIBRARY NAMES libyaml-cpp.a yaml-cpp REQUIRED)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12.2's SLP vectoriser miscompiles loops of ours, and it warns falsely of std::string.
  add_compile_options(-fno-tree-slp-vectorize -Wno-restrict)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Clang warns of what libstdc++ 12's own stable_sort calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()

find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

include(cmake/toolkits.cmake)
include(cmake/library.cmake)
include(cmake/embed.cmake)
add_subdirectory(src/collsim)

if(COLLSIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
