file(GLOB console_files CONFIGURE_DEPENDS console/*)
set(embed_script "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
add_custom_command(OUTPUT console_files.cc
                   COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/console"
                           -DOUTPUT=console_files.cc -P "${embed_script}"
                   DEPENDS ${console_files} "${embed_script}" VERBATIM)

file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS *.cc)
add_library(upwell_server STATIC ${server_sources} console_files.cc)
target_include_directories(upwell_server PUBLIC ..)
target_link_libraries(upwell_server PRIVATE upwell::upwell OpenSSL::SSL Threads::Threads
                      httplib::httplib nlohmann_json::nlohmann_json)
# Optimizing the HTTP parser would only slow the build.
set_source_files_properties(http/exchange.cc PROPERTIES COMPILE_OPTIONS -O0)
