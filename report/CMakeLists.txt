collsim_library(report PUBLIC collsim::api)
collsim_embed_page(collsim_report ${CMAKE_CURRENT_SOURCE_DIR}/src/html)
