collsim_library(traces HOT PUBLIC collsim::core
                PRIVATE simdjson::simdjson ZLIB::ZLIB SQLite::SQLite3 PkgConfig::re2
                        ${CMAKE_DL_LIBS})
target_include_directories(collsim_traces SYSTEM PRIVATE ${protozero_INCLUDE_DIR})
