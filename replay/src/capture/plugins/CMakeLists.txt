# A plugin is loaded into someone else's program, so it brings no library along: not a sanitizer's,
# not the C++ runtime, and not the MPI or NCCL that it records. NCCL unloads its profiler along
# with the last communicator, and the log has to outlive that.
function(collsim_capture_plugin library)
  set(target collsim-capture-${library})
  file(GLOB sources CONFIGURE_DEPENDS ${library}_*.cpp)
  add_library(${target} MODULE ${sources} loaded_library.cpp log.cpp)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/collsim)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/replay/src)
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_compile_options(${target} PRIVATE -fno-sanitize=all -fno-semantic-interposition)
  target_link_options(${target} PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
                      LINKER:-z,nodelete,-z,defs,--gc-sections
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  add_dependencies(replay_backends ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/collsim COMPONENT backends)
endfunction()

if(MPI_CXX_FOUND)
  collsim_capture_plugin(mpi ${MPI_CXX_INCLUDE_DIRS})
endif()

if(CUDAToolkit_FOUND AND NCCL_INCLUDE_DIR)
  collsim_capture_plugin(nccl ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
endif()
