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

# Makes the library collsim::NAME of the module in this folder. Those who link it see `include`,
# and it alone sees `src`. It has every source below `src`, or those directly in some FOLDERS.
# HOT marks the code that a command's time goes into. The rest builds twice as fast with less
# optimisation.
function(collsim_library name)
  cmake_parse_arguments(ARG "HOT" "" "FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  set(src ${CMAKE_CURRENT_SOURCE_DIR}/src)
  if(ARG_FOLDERS)
    list(TRANSFORM ARG_FOLDERS REPLACE "^.+$" "${src}/\\0/*.cpp")
    file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${src}/*.cpp)
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(target collsim_${name})
  add_library(${target} STATIC ${sources})
  add_library(collsim::${name} ALIAS ${target})
  collsim_unite(${target} ${sources})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                             PRIVATE ${src})
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(NOT ARG_HOT)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

# Lets a test, benchmark or fuzzer include the private headers of some modules.
function(collsim_sees_into target)
  foreach(module IN LISTS ARGN)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${module}/src)
  endforeach()
endfunction()
