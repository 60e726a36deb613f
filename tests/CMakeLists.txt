find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# One program for each folder, so that a folder's tests link only what that folder may use.
function(collsim_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  collsim_unite(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  collsim_sees_into(${folder}_tests ${folder})
  target_link_libraries(${folder}_tests PRIVATE collsim::${folder} GTest::gmock_main rapidcheck)
  target_compile_definitions(${folder}_tests PRIVATE COLLSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # The time goes into the libraries; optimising the tests' own code only slows the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  gtest_discover_tests(${folder}_tests PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1"
                       DISCOVERY_TIMEOUT 60)
endfunction()

include(GoogleTest)
foreach(folder core topology traces workloads simulator measurements calibration diagnosis studies
               report cli)
  collsim_tests(${folder})
endforeach()
target_link_libraries(simulator_tests PRIVATE collsim::workloads)
target_link_libraries(calibration_tests PRIVATE collsim::workloads)
target_link_libraries(studies_tests PRIVATE collsim::api)
target_link_libraries(traces_tests PRIVATE collsim::workloads)
add_subdirectory(replay)
add_subdirectory(capture)

# What only shows from outside: pages in a browser, the terminal, installations and the manual.
if(TARGET collsim_python)
  find_package(Python QUIET COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pandas, pytest"
                  RESULT_VARIABLE is_missing ERROR_QUIET)
  foreach(folder input install manual pages python schemas terminal)
    add_test(NAME Outside.${folder}
             COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    set_tests_properties(Outside.${folder} PROPERTIES TIMEOUT 900 DISABLED ${is_missing} ENVIRONMENT
                         "COLLSIM_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  endforeach()
endif()
