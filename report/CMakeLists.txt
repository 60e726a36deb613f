collsim_library(report PUBLIC collsim::studies collsim::diagnosis collsim::workloads)
collsim_embed_page(collsim_report ${CMAKE_CURRENT_SOURCE_DIR}/src/html)
