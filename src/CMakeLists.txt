# The layers below SQL, which know Arrow and nothing of DuckDB.
file(GLOB core_sources CONFIGURE_DEPENDS base/*.cc storage/*.cc catalog/*.cc
     catalog/postgres/*.cc table/*.cc derived/*.cc derived/remote/*.cc jobs/*.cc)
add_library(upwell_core OBJECT ${core_sources})
target_link_libraries(upwell_core PRIVATE upwell::arrow roaring::roaring SQLite::SQLite3
                      upwell::libpq_headers ${CMAKE_DL_LIBS})
target_precompile_headers(upwell_core PRIVATE <arrow/array.h> <arrow/chunked_array.h> <filesystem>
                          <future> <map> <set>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(storage/checksum_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2
                                                                  SKIP_PRECOMPILE_HEADERS ON)
endif()

file(GLOB_RECURSE sql_sources CONFIGURE_DEPENDS sql/*.cc api/*.cc)
add_library(upwell_sql OBJECT ${sql_sources})
target_link_libraries(upwell_sql PRIVATE upwell::arrow upwell::duckdb OpenSSL::Crypto)
target_compile_definitions(upwell_sql PRIVATE UPWELL_DUCKDB_VERSION="v${UPWELL_DUCKDB_VERSION}")
target_precompile_headers(upwell_sql PRIVATE <arrow/array.h> <filesystem> <future> sql/duckdb.h)

foreach(part upwell_core upwell_sql)
  target_include_directories(${part} PRIVATE . ../include)
  target_compile_definitions(${part} PRIVATE UPWELL_VERSION="${PROJECT_VERSION}")
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                           VISIBILITY_INLINES_HIDDEN ON)
endforeach()

add_library(upwell SHARED)
add_library(upwell::upwell ALIAS upwell)
target_link_libraries(upwell PRIVATE upwell_core upwell_sql Threads::Threads
                      PUBLIC $<BUILD_INTERFACE:upwell::arrow>)
target_include_directories(upwell PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(upwell PUBLIC cxx_std_20)
# A sanitizer's runtime is part of the program.
if(NOT UPWELL_SANITIZE)
  target_link_options(upwell PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
endif()
install(TARGETS upwell EXPORT upwell LIBRARY DESTINATION "${UPWELL_LIBRARY_DIR}")

if(UPWELL_CLI)
  add_subdirectory(server)
  add_subdirectory(cli)
endif()
if(UPWELL_PYTHON)
  add_subdirectory(python)
else()
  install(DIRECTORY ../include/upwell TYPE INCLUDE)
  install(EXPORT upwell NAMESPACE upwell:: FILE upwell-config.cmake
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/upwell")
  if(arrow_libraries)
    install(PROGRAMS ${arrow_libraries} ${arrow_s3_library} DESTINATION "${UPWELL_LIBRARY_DIR}")
  endif()
endif()
