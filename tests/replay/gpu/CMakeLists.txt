add_test(NAME Gpu.Replays COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:collsim>)
set_tests_properties(Gpu.Replays PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)

# The folder gpu-test holds all that the GPU tests need but a driver and NCCL.
set(bundle ${PROJECT_BINARY_DIR}/gpu-test)
add_custom_target(gpu_test
                  COMMAND ${CMAKE_COMMAND} -DBUNDLE=${bundle} -DPROGRAM=$<TARGET_FILE:collsim>
                          -DBACKEND=$<TARGET_FILE:collsim-replay-nccl>
                          -DPLUGIN=$<TARGET_FILE:collsim-capture-nccl>
                          -P ${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake
                  COMMAND ${bundle}/run --skipping-is-success
                  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
                  DEPENDS collsim collsim-replay-nccl collsim-capture-nccl USES_TERMINAL VERBATIM)

if(NOT TARGET collsim_python)
  return()
endif()

# A backend that finds and loads NCCL as the real one does, and NCCL's double as that library. The
# double takes CUDA's from the backend.
add_library(nccl_double_library MODULE $<TARGET_OBJECTS:nccl_double>)
set_target_properties(nccl_double_library PROPERTIES OUTPUT_NAME nccl SUFFIX .so.2)
target_link_libraries(nccl_double_library PRIVATE collsim::replay_protocol)
add_executable(loading_double ${PROJECT_SOURCE_DIR}/replay/src/worker/main.cpp
               $<TARGET_OBJECTS:cuda_double>)
set_target_properties(loading_double PROPERTIES OUTPUT_NAME collsim-replay-nccl ENABLE_EXPORTS ON
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(loading_double PRIVATE collsim::replay_nccl collsim::replay_nccl_loading)
target_compile_options(loading_double PRIVATE -O0)
add_dependencies(loading_double nccl_double_library)

find_package(Python QUIET COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pytest" RESULT_VARIABLE is_missing ERROR_QUIET)
add_test(NAME Outside.gpu_kit
         COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Outside.gpu_kit PROPERTIES TIMEOUT 900 DISABLED ${is_missing}
                     ENVIRONMENT COLLSIM_BUILD_DIR=${PROJECT_BINARY_DIR})
