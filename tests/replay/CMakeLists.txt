include_directories(${PROJECT_SOURCE_DIR}/replay/src)

add_executable(replay_tests plan_test.cpp result_test.cpp joining_test.cpp mpi_test.cpp nccl_test.cpp)
set_target_properties(replay_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(replay_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(replay_tests PRIVATE collsim::calibration GTest::gmock_main)
target_compile_definitions(replay_tests PRIVATE COLLSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           COLLSIM_PROGRAM="$<TARGET_FILE:collsim>"
                           COLLSIM_DOUBLES="${CMAKE_CURRENT_BINARY_DIR}/doubles")
target_compile_options(replay_tests PRIVATE -O0)
add_dependencies(replay_tests collsim)
gtest_discover_tests(replay_tests PROPERTIES TIMEOUT 120 DISCOVERY_TIMEOUT 60)

# A backend's own code, linked with a test's in place of its library's or in front of it.
function(collsim_replay_double name)
  add_executable(replay_${name}_double ${PROJECT_SOURCE_DIR}/replay/src/worker/main.cpp ${ARGN})
  set_target_properties(replay_${name}_double PROPERTIES OUTPUT_NAME collsim-replay-${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/doubles)
  target_link_libraries(replay_${name}_double PRIVATE collsim::replay_${name})
  target_compile_options(replay_${name}_double PRIVATE -O0)
  add_dependencies(replay_tests replay_${name}_double)
endfunction()

if(TARGET collsim-replay-mpi)
  collsim_replay_double(mpi doubles/faulty_mpi.cpp)
endif()

if(NOT TARGET collsim-replay-nccl)
  add_custom_target(gpu_test COMMAND ${CMAKE_COMMAND} -E echo
                    "GPU tests skipped: CUDA or NCCL is not installed")
  return()
endif()
# Each is compiled once, for this backend and for the one in gpu/, which loads NCCL's as a library.
foreach(library cuda nccl)
  add_library(${library}_double OBJECT doubles/${library}_double.cpp)
  target_link_libraries(${library}_double PRIVATE collsim::replay_nccl)
  target_compile_options(${library}_double PRIVATE -O0)
endforeach()
collsim_replay_double(nccl $<TARGET_OBJECTS:cuda_double> $<TARGET_OBJECTS:nccl_double>
                      doubles/linked_nccl.cpp)

add_subdirectory(gpu)
