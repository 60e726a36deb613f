# Lays PROGRAM, BACKEND and PLUGIN out in BUNDLE as an installation, with the libraries that they
# link, and fails unless it is under MOST_MIB. NCCL is left out: the backend loads the machine's.
cmake_minimum_required(VERSION 3.25)
if(NOT DEFINED MOST_MIB)
  set(MOST_MIB 40)
endif()
set(here ${CMAKE_CURRENT_LIST_DIR})

function(copy_to path source)
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${BUNDLE}/${folder})
  file(REAL_PATH ${source} source)
  file(COPY_FILE ${source} ${BUNDLE}/${path})
endfunction()

file(REMOVE_RECURSE ${BUNDLE})
file(COPY ${here}/run ${here}/report.sh ${here}/steps.sh ${here}/ddp_job.py ${here}/check_calls.py
          ${here}/../subgroups.json DESTINATION ${BUNDLE})
copy_to(bin/collsim ${here}/start_collsim)
copy_to(bin/collsim.elf ${PROGRAM})
copy_to(libexec/collsim/collsim-replay-nccl ${here}/start_backend)
copy_to(libexec/collsim/collsim-replay-nccl.elf ${BACKEND})
copy_to(lib/collsim/libcollsim-capture-nccl.so ${PLUGIN})

# The backend starts Python and loads the machine's libraries, so lib/common has only what it needs.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${BACKEND} RESOLVED_DEPENDENCIES_VAR backend_libraries)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAM} RESOLVED_DEPENDENCIES_VAR libraries)
foreach(library IN LISTS libraries backend_libraries)
  cmake_path(GET library FILENAME name)
  cmake_path(GET library PARENT_PATH folder)
  if(name MATCHES "^ld-linux")
    copy_to(bin/ld.so ${library})
  elseif(name MATCHES "^lib(c|m|dl|rt|pthread|stdc\\+\\+|gcc_s)\\.so"
         OR NOT library IN_LIST backend_libraries)
    copy_to(lib/runtime/${name} ${library})
  else()
    copy_to(lib/common/${name} ${library})
  endif()
  if(name STREQUAL "libc.so.6")
    # The driver and NCCL link these, and they work only with their own release of the C library.
    foreach(part libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1)
      copy_to(lib/runtime/${part} ${folder}/${part})
    endforeach()
  endif()
endforeach()

file(GLOB_RECURSE files ${BUNDLE}/*)
set(total 0)
foreach(file IN LISTS files)
  file(SIZE ${file} size)
  math(EXPR total "${total} + ${size}")
endforeach()
math(EXPR whole_mib "${total} / 1048576")
if(whole_mib GREATER_EQUAL MOST_MIB)
  message(FATAL_ERROR "${BUNDLE} holds ${whole_mib} MiB, and must stay under ${MOST_MIB}. "
                      "Build it without debugging information.")
endif()
message(STATUS "${BUNDLE} holds ${total} bytes")
