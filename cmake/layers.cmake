# Fails the build if a folder includes a header of one that its library does not link. The linker
# alone would miss inline code. With -P, this file checks FOLDER against the folders in ALLOWED.
if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE sources ${FOLDER}/*.cpp ${FOLDER}/*.hpp ${FOLDER}/*.cu)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes REGEX "^ *# *include *[\"<](collsim|\\.\\.)/")
    list(FILTER includes EXCLUDE REGEX "[\"<]collsim/(${ALLOWED})/")
    if(includes)
      message(SEND_ERROR "${source} may use only ${ALLOWED}, and has ${includes}")
    endif()
  endforeach()
  return()
endif()

# `folder`, and those that its library links, directly or not.
function(collsim_folders_below folder result)
  set(found ${folder})
  get_target_property(links collsim_${folder} LINK_LIBRARIES)
  list(FILTER links INCLUDE REGEX "^collsim::")
  list(TRANSFORM links REPLACE "^collsim::" "")
  foreach(link IN LISTS links)
    collsim_folders_below(${link} below)
    list(APPEND found ${below})
  endforeach()
  list(REMOVE_DUPLICATES found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Takes the folders from the lowest up. Each may link only earlier ones.
function(collsim_check_layers)
  set(earlier "")
  foreach(folder IN LISTS ARGN)
    list(APPEND earlier ${folder})
    list(JOIN earlier "|" pattern)
    collsim_folders_below(${folder} allowed)
    list(FILTER allowed INCLUDE REGEX "^(${pattern})$")
    if(folder MATCHES "^(replay|capture)$")
      # A measurement must not lean on a prediction.
      list(REMOVE_ITEM allowed simulator)
    endif()
    list(JOIN allowed "|" allowed)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.hpp ${folder}/*.cu)
    add_custom_command(OUTPUT ${folder}.layers
                       COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder}
                               -DALLOWED=${allowed} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
                       COMMAND ${CMAKE_COMMAND} -E touch ${folder}.layers
                       DEPENDS ${sources} COMMENT "Checking what ${folder} includes" VERBATIM)
    list(APPEND stamps ${folder}.layers)
  endforeach()
  add_custom_target(collsim_layers DEPENDS ${stamps})
  add_dependencies(collsim collsim_layers)
endfunction()
