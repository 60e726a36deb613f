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

# Makes the library collsim::<name> from these sources.
function(collsim_add_library name)
  add_library(collsim_${name} STATIC ${ARGN})
  add_library(collsim::${name} ALIAS collsim_${name})
  set_target_properties(collsim_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(collsim_${name} PUBLIC cxx_std_20)
  target_include_directories(collsim_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
endfunction()

# The same, from every source below the folder of that name.
function(collsim_library folder)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  collsim_add_library(${folder} ${sources})
  collsim_unite(collsim_${folder} ${sources})
  target_link_libraries(collsim_${folder} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
