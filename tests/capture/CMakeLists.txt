include_directories(${PROJECT_SOURCE_DIR}/replay/src)

set(sources capture_test.cpp mpi_capture_test.cpp nccl_capture_test.cpp reading_test.cpp)
add_executable(capture_tests ${sources})
target_include_directories(capture_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(capture_tests PRIVATE collsim::replay GTest::gmock_main)
target_compile_definitions(capture_tests PRIVATE COLLSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           COLLSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(capture_tests PRIVATE -O0)
add_dependencies(capture_tests collsim)
gtest_discover_tests(capture_tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)

# The programs that get captured. Like users' own, they know nothing of collsim.
add_custom_target(capture_jobs)
add_dependencies(capture_tests capture_jobs)

if(TARGET collsim-capture-mpi)
  add_executable(capture_mpi_job mpi_job.cpp)
  target_link_libraries(capture_mpi_job PRIVATE MPI::MPI_CXX)
  target_compile_options(capture_mpi_job PRIVATE -fno-sanitize=all)
  target_link_options(capture_mpi_job PRIVATE -fno-sanitize=all)
  add_dependencies(capture_jobs capture_mpi_job)
endif()

if(TARGET collsim-capture-nccl)
  add_library(capture_cudart_double SHARED cudart_double.cpp)
  target_compile_options(capture_cudart_double PRIVATE -fno-sanitize=all)
  target_link_options(capture_cudart_double PRIVATE -fno-sanitize=all)
  add_executable(capture_nccl_double nccl_double.cpp)
  target_link_libraries(capture_nccl_double PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  target_compile_definitions(capture_nccl_double PRIVATE CUDART="$<TARGET_FILE:capture_cudart_double>")
  add_dependencies(capture_nccl_double capture_cudart_double)
  set_target_properties(capture_nccl_double PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(capture_jobs capture_nccl_double)
endif()

# The benchmarks run those programs too, and are declared after the tests.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies bench_capture collsim
               capture_jobs)
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies bench_network collsim)
