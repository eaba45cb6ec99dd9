execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS blocking.cc capsules.cc errors.cc module.cc
                    values.cc)
target_link_libraries(_native PRIVATE upwell::upwell)
install(TARGETS _native LIBRARY DESTINATION "${UPWELL_LIBRARY_DIR}")

# It finds the program relative to itself, so the two are installed together.
install(FILES "${PROJECT_SOURCE_DIR}/python/_upwell_command.py" DESTINATION .)
