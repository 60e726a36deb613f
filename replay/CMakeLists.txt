# Nothing here links the simulator, so that no measurement leans on a prediction.
collsim_library(replay_protocol FOLDERS protocol PUBLIC collsim::traces PRIVATE PkgConfig::libsodium)
collsim_library(replay FOLDERS . control plan capture PUBLIC collsim::replay_protocol)

# Each backend is a program of its own, so that collsim starts without their libraries.
collsim_library(replay_worker HOT FOLDERS worker PUBLIC collsim::replay_protocol)

add_custom_target(replay_backends)
function(collsim_replay_backend name)
  add_executable(collsim-replay-${name} src/worker/main.cpp)
  target_link_libraries(collsim-replay-${name} PRIVATE collsim::replay_${name})
  target_link_options(collsim-replay-${name} PRIVATE LINKER:--as-needed)
  set_target_properties(collsim-replay-${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                        BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(replay_backends collsim-replay-${name})
  install(TARGETS collsim-replay-${name} DESTINATION libexec/collsim COMPONENT backends)
endfunction()

if(MPI_FOUND)
  collsim_library(replay_mpi HOT FOLDERS mpi PUBLIC collsim::replay_worker MPI::MPI_CXX)
  collsim_replay_backend(mpi)
endif()

if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND NCCL_INCLUDE_DIR)
  # It links neither CUDA nor NCCL, so that the tests can put a double in their place.
  collsim_library(replay_nccl HOT FOLDERS nccl PUBLIC collsim::replay_worker)
  target_include_directories(collsim_replay_nccl SYSTEM
                             PUBLIC ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})

  # NCCL itself is loaded at run time. The one beside its header is among the last to be tried.
  collsim_library(replay_nccl_loading FOLDERS nccl/loading
                  PUBLIC collsim::replay_protocol ${CMAKE_DL_LIBS})
  target_include_directories(collsim_replay_nccl_loading SYSTEM
                             PRIVATE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  cmake_path(GET NCCL_INCLUDE_DIR PARENT_PATH prefix)
  target_compile_definitions(collsim_replay_nccl_loading PRIVATE COLLSIM_NCCL_PREFIX="${prefix}")

  # One small kernel is not worth enabling the language. It has machine code for every GPU that the
  # toolkit knows, which needs no driver as new as the toolkit, and PTX for later ones.
  set(kernel ${CMAKE_CURRENT_SOURCE_DIR}/src/nccl/delay_kernel.cu)
  set(architectures $<$<VERSION_GREATER_EQUAL:${CUDAToolkit_VERSION},11.6>:-arch=all-major>)
  add_custom_command(OUTPUT delay_kernel.o
                     COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -O2 ${architectures} -std=c++17
                             -Xcompiler=-fPIC -c ${kernel} -o delay_kernel.o
                     DEPENDS ${kernel} src/nccl/delay_kernel.hpp COMMAND_EXPAND_LISTS VERBATIM)
  collsim_replay_backend(nccl)
  target_sources(collsim-replay-nccl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/delay_kernel.o)
  target_link_libraries(collsim-replay-nccl PRIVATE collsim::replay_nccl_loading CUDA::cudart_static)
endif()

add_subdirectory(src/capture/plugins)
