# Under CMAKE_UNITY_BUILD, the sources of each folder compile as one. Most of the time of a clean
# build or a lint goes into headers, which are then read once for a folder.
function(collsim_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Makes the library collsim::<folder> from every source below that folder.
function(collsim_library folder)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(collsim_${folder} STATIC ${sources})
  collsim_unite(collsim_${folder} ${sources})
  add_library(collsim::${folder} ALIAS collsim_${folder})
  target_include_directories(collsim_${folder} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(collsim_${folder} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
