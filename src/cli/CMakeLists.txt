file(GLOB cli_sources CONFIGURE_DEPENDS *.cc)
add_executable(upwell_cli ${cli_sources})
target_include_directories(upwell_cli PRIVATE ..)
target_link_libraries(upwell_cli PRIVATE upwell::upwell upwell_server CLI11::CLI11 upwell::libedit)
set_target_properties(upwell_cli PROPERTIES OUTPUT_NAME upwell)
# Optimizing the argument parser would only slow the build.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS upwell_cli RUNTIME DESTINATION "${UPWELL_PROGRAM_DIR}")
