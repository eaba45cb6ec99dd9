cmake_minimum_required(VERSION 3.25)
project(upwell VERSION 0.1.0 LANGUAGES CXX)

option(UPWELL_CLI "Build the upwell command" ${PROJECT_IS_TOP_LEVEL})
option(UPWELL_PYTHON "Build the Python extension, and install as the package lays out" OFF)
option(UPWELL_TESTS "Build the C++ tests" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# GCC 12 reports bounds and initialization faults that are not there, inside its own library.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-array-bounds
                    -Wno-uninitialized -Wno-restrict -Wno-stringop-overflow -fno-semantic-interposition)

find_program(UPWELL_CCACHE ccache)
if(UPWELL_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros "${UPWELL_CCACHE}")
endif()

include(GNUInstallDirs)
if(UPWELL_PYTHON)
  set(UPWELL_LIBRARY_DIR upwell)
  set(UPWELL_PROGRAM_DIR upwell)
  set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../pyarrow")
else()
  set(UPWELL_LIBRARY_DIR "${CMAKE_INSTALL_LIBDIR}")
  set(UPWELL_PROGRAM_DIR "${CMAKE_INSTALL_BINDIR}")
  set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

include(cmake/dependencies.cmake)
add_subdirectory(src)
if(UPWELL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
