# Compiles the JSON files of a folder of this module into `target`, as collsim::embedded_<folder>().
function(collsim_embed target folder)
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.json)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WLE)
    file(READ ${file} text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${folder}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "collsim/core/embedded.hpp"

static constexpr collsim::EmbeddedFile @folder@_files[] = {
@entries@};

std::span<const collsim::EmbeddedFile> collsim::embedded_@folder@() { return @folder@_files; }
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
