# The program finds its backends and plugins by fixed paths from its own, so `bin`, `lib` and
# `libexec` are not configurable.
include(CMakePackageConfigHelpers)

# Libraries outside the system's folders, such as a conda environment's, must still be found.
set_target_properties(collsim PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS collsim DESTINATION bin COMPONENT runtime)
install(DIRECTORY examples DESTINATION share/collsim COMPONENT runtime)
install(FILES topology/topology.schema.json simulator/profile.schema.json traces/trace.schema.json
        DESTINATION share/collsim/schemas COMPONENT runtime)
install(DIRECTORY docs DESTINATION share/doc/collsim COMPONENT runtime)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION share/doc/collsim COMPONENT runtime)

set(completions ${PROJECT_BINARY_DIR}/completions)
file(MAKE_DIRECTORY ${completions})
set(shells bash zsh fish)
set(scripts bash-completion/completions/collsim zsh/vendor-completions/_collsim
            fish/vendor_completions.d/collsim.fish)
foreach(shell script IN ZIP_LISTS shells scripts)
  cmake_path(GET script FILENAME name)
  cmake_path(GET script PARENT_PATH folder)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:collsim>\" completion ${shell}
                                OUTPUT_FILE \"${completions}/${name}\" COMMAND_ERROR_IS_FATAL ANY)"
          COMPONENT runtime)
  install(FILES ${completions}/${name} DESTINATION share/${folder} COMPONENT runtime)
endforeach()

add_library(collsim_all INTERFACE)
add_library(collsim::collsim ALIAS collsim_all)
set_target_properties(collsim_all PROPERTIES EXPORT_NAME collsim)
target_link_libraries(collsim_all INTERFACE collsim::report)

list(TRANSFORM collsim_modules PREPEND collsim_ OUTPUT_VARIABLE libraries)
install(TARGETS collsim_all collsim_replay_protocol ${libraries} EXPORT collsim
        ARCHIVE DESTINATION lib COMPONENT development INCLUDES DESTINATION include)
list(TRANSFORM collsim_modules APPEND /include/ OUTPUT_VARIABLE folders)
install(DIRECTORY ${folders} DESTINATION include COMPONENT development)
install(EXPORT collsim NAMESPACE collsim:: FILE collsim-targets.cmake
        DESTINATION lib/cmake/collsim COMPONENT development)
write_basic_package_version_file(collsim-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/collsim-config.cmake ${PROJECT_BINARY_DIR}/collsim-config-version.cmake
        DESTINATION lib/cmake/collsim COMPONENT development)
