# Lays PROGRAM and BACKEND out in BUNDLE as an installation, with every library but the C library.
file(REMOVE_RECURSE ${BUNDLE})
file(COPY ${PROGRAM} DESTINATION ${BUNDLE}/bin)
file(COPY ${BACKEND} DESTINATION ${BUNDLE}/libexec/collsim)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/run ${CMAKE_CURRENT_LIST_DIR}/../subgroups.json
     DESTINATION ${BUNDLE})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAM} ${BACKEND} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread))\\.so")
file(MAKE_DIRECTORY ${BUNDLE}/lib)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} source)
  file(COPY_FILE ${source} ${BUNDLE}/lib/${name})
endforeach()
