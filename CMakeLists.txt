cmake_minimum_required(VERSION 3.25)
project(collsim VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Simulates collective communication on a graph of the hardware")

option(COLLSIM_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(COLLSIM_BUILD_PYTHON "Build the Python module, if pybind11 is found" ${PROJECT_IS_TOP_LEVEL})
option(COLLSIM_FUZZ "Build the fuzzers with libFuzzer, as the preset `fuzz` does" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The libraries also go into shared objects, such as the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)
# Designated initialisers leave defaulted members out on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12.2's SLP vectoriser miscompiles loops of ours, and it warns falsely of strings and vectors.
  add_compile_options(-fno-tree-slp-vectorize -Wno-restrict -Wno-array-bounds)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Clang warns of what libstdc++ 12's own stable_sort calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()

include(cmake/dependencies.cmake)
include(cmake/toolkits.cmake)
include(cmake/library.cmake)
include(cmake/embed.cmake)
include(cmake/page.cmake)

# A module can include only those that it links, which all come before it.
set(collsim_modules core topology traces workloads simulator replay measurements calibration
                    diagnosis studies api report)
foreach(module IN LISTS collsim_modules ITEMS cli)
  add_subdirectory(${module})
endforeach()
if(COLLSIM_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# Little of the tests' time goes into these, and optimising sanitized code takes long.
if(CMAKE_BUILD_TYPE STREQUAL "Sanitize" AND NOT COLLSIM_FUZZ)
  foreach(module traces replay studies api report cli)
    target_compile_options(collsim_${module} PRIVATE -O0)
  endforeach()
endif()

if(COLLSIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
if(COLLSIM_BUILD_TESTS OR COLLSIM_FUZZ)
  add_subdirectory(fuzz)
endif()

include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/packages.cmake)
endif()
