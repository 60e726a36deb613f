find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 2.10 CONFIG QUIET)
endif()
if(NOT pybind11_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The wheel needs Python's headers. On Debian, install python3-dev")
  endif()
  return()
endif()

Python_add_library(collsim_python MODULE WITH_SOABI module.cpp)
target_link_libraries(collsim_python PRIVATE collsim::report pybind11::headers)
target_compile_options(collsim_python PRIVATE -O1)
target_link_options(collsim_python PRIVATE LINKER:--exclude-libs,ALL)

# PYTHONPATH=build/python imports the package from the build.
set(package ${PROJECT_BINARY_DIR}/python/collsim)
set_target_properties(collsim_python PROPERTIES OUTPUT_NAME _core CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS collsim/*.py collsim/*.pyi collsim/py.typed)
foreach(file IN LISTS files CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_command(TARGET collsim_python POST_BUILD WORKING_DIRECTORY ${package} VERBATIM
                   COMMAND Python::Interpreter -B -c
                           "import _core; open('_keywords.py', 'w').write(_core.keyword_classes())")

if(SKBUILD)
  install(TARGETS collsim_python DESTINATION . COMPONENT python)
  install(FILES ${package}/_keywords.py DESTINATION . COMPONENT python)
endif()
