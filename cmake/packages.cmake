# A tarball of everything, and a Debian package for each component.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The collsim maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME collsim)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS collsim-backends)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The collsim command, with its manual and examples.")

# Whoever replays with one library need not install the other.
set(CPACK_DEBIAN_BACKENDS_PACKAGE_NAME collsim-backends)
set(CPACK_DEBIAN_BACKENDS_PACKAGE_DEPENDS "collsim (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_BACKENDS_PACKAGE_RECOMMENDS openmpi-bin)
set(CPACK_DEBIAN_BACKENDS_PACKAGE_SUGGESTS libnccl2)
set(CPACK_DEBIAN_BACKENDS_DESCRIPTION "What replay, capture and live calibration need.")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libcollsim-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
string(JOIN ", " CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS pkg-config libboost-dev libfmt-dev
       nlohmann-json3-dev libpugixml-dev libre2-dev libsimdjson-dev libsqlite3-dev libyaml-cpp-dev
       libsodium-dev zlib1g-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The C++ libraries and headers, for find_package.")

include(CPack)
