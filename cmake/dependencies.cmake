# Finds each dependency, or gets a pinned release through its registry's own client.

if(DEFINED ENV{XDG_CACHE_HOME})
  set(default_cache "$ENV{XDG_CACHE_HOME}/upwell")
else()
  set(default_cache "$ENV{HOME}/.cache/upwell")
endif()
set(UPWELL_CACHE "${default_cache}" CACHE PATH "Where downloaded dependencies are kept")
file(MAKE_DIRECTORY "${UPWELL_CACHE}")
file(LOCK "${UPWELL_CACHE}" DIRECTORY GUARD FILE)

set(UPWELL_DUCKDB_VERSION 2.0.0)
set(UPWELL_ARROW_VERSION 27.0.0)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)

function(upwell_run)
  execute_process(COMMAND ${ARGN} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Calls `fetch` to fill a cache folder, unless an earlier run got to the end of that.
function(upwell_cached result name fetch)
  set(folder "${UPWELL_CACHE}/${name}")
  if(NOT EXISTS "${folder}/complete")
    message(STATUS "Getting ${name}")
    file(REMOVE_RECURSE "${folder}")
    cmake_language(CALL ${fetch} "${folder}" ${ARGN})
    file(TOUCH "${folder}/complete")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

function(upwell_fetch_python_package folder requirement)
  upwell_run("${Python_EXECUTABLE}" -m pip install --quiet --no-deps --target "${folder}"
             "${requirement}")
endfunction()

function(upwell_fetch_conda_package folder requirement)
  find_program(UPWELL_CONDA NAMES micromamba mamba conda)
  if(NOT UPWELL_CONDA)
    message(FATAL_ERROR "Install ${requirement} with its headers, or install micromamba so that "
                        "the build can get it.")
  endif()
  upwell_run("${UPWELL_CONDA}" create --yes --quiet --no-deps --prefix "${folder}"
             --override-channels --channel conda-forge "${requirement}")
endfunction()

function(upwell_conda_headers target package version)
  upwell_cached(folder ${package}-${version} upwell_fetch_conda_package ${package}=${version})
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE "${folder}/include")
endfunction()

# A library that is shipped beside ours, under the name that the loader asks for.
function(upwell_bundle target library include_folder)
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}"
                                             INTERFACE_INCLUDE_DIRECTORIES "${include_folder}")
  file(REAL_PATH "${library}" real_file)
  cmake_path(GET library FILENAME soname)
  install(PROGRAMS "${real_file}" DESTINATION "${UPWELL_LIBRARY_DIR}" RENAME "${soname}")
endfunction()

# DuckDB's C++ interface has no stable ABI, so the library and the headers must be of one release.
# Its makers publish the first on npm and the second in their Python source distribution.
function(upwell_fetch_duckdb folder)
  set(download "${folder}/download")
  file(MAKE_DIRECTORY "${download}")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(platform linux-arm64)
  else()
    set(platform linux-x64)
  endif()
  find_program(UPWELL_NPM npm REQUIRED)
  upwell_run("${UPWELL_NPM}" pack --silent --pack-destination "${download}"
             "@duckdb/node-bindings-${platform}@${UPWELL_DUCKDB_VERSION}-r.1")
  upwell_run("${Python_EXECUTABLE}" -m pip download --quiet --no-deps --no-binary duckdb
             --dest "${download}" "duckdb==${UPWELL_DUCKDB_VERSION}")
  file(GLOB archives "${download}/*gz")
  foreach(archive IN LISTS archives)
    file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${download}")
  endforeach()
  set(source "${download}/duckdb-${UPWELL_DUCKDB_VERSION}/external/duckdb")
  file(COPY "${source}/src/include" "${source}/third_party/fmt/include" DESTINATION "${folder}")
  file(COPY "${source}/LICENSE" DESTINATION "${folder}")

  # Under its own soname, a libduckdb.so that the process had loaded already would be used instead.
  file(RENAME "${download}/package/libduckdb.so" "${folder}/libupwell_duckdb.so")
  upwell_fetch_python_package("${download}/patchelf" "patchelf==0.17.2.4")
  upwell_run("${download}/patchelf/bin/patchelf" --set-soname libupwell_duckdb.so
             "${folder}/libupwell_duckdb.so")
  file(REMOVE_RECURSE "${download}")
endfunction()

upwell_cached(duckdb_folder duckdb-${UPWELL_DUCKDB_VERSION} upwell_fetch_duckdb)
upwell_bundle(upwell::duckdb "${duckdb_folder}/libupwell_duckdb.so" "${duckdb_folder}/include")
install(FILES "${duckdb_folder}/LICENSE" DESTINATION "${UPWELL_LIBRARY_DIR}" RENAME LICENSE.duckdb)

# The Python package must share pyarrow's own copy of Arrow.
if(NOT UPWELL_PYTHON)
  find_package(Parquet ${UPWELL_ARROW_VERSION} QUIET CONFIG)
endif()
add_library(upwell::arrow INTERFACE IMPORTED GLOBAL)
if(Parquet_FOUND)
  target_link_libraries(upwell::arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared)
else()
  upwell_cached(arrow_folder pyarrow-${UPWELL_ARROW_VERSION} upwell_fetch_python_package
                "pyarrow==${UPWELL_ARROW_VERSION}")
  file(GLOB arrow_libraries "${arrow_folder}/pyarrow/libparquet.so.*"
       "${arrow_folder}/pyarrow/libarrow.so.*")
  # Not linked: it is loaded when S3 is first used.
  file(GLOB arrow_s3_library "${arrow_folder}/pyarrow/libarrow_s3.so.*")
  target_link_libraries(upwell::arrow INTERFACE ${arrow_libraries})
  target_include_directories(upwell::arrow INTERFACE "${arrow_folder}/pyarrow/include")
endif()

find_package(roaring 4 QUIET CONFIG)
if(NOT roaring_FOUND)
  upwell_cached(roaring_folder croaring-4.7.0 upwell_fetch_conda_package croaring=4.7.0)
  upwell_bundle(roaring::roaring "${roaring_folder}/lib/libroaring.so.22"
                "${roaring_folder}/include")
endif()

# Never bundled: two copies of SQLite in one process would drop each other's file locks.
find_package(SQLite3 3.35 QUIET)
if(NOT SQLite3_FOUND)
  upwell_conda_headers(SQLite::SQLite3 libsqlite 3.54.1)
  find_library(UPWELL_SQLITE NAMES libsqlite3.so.0 REQUIRED)
  target_link_libraries(SQLite::SQLite3 INTERFACE "${UPWELL_SQLITE}")
endif()

# Headers alone: the system's library is loaded when a PostgreSQL catalog is opened.
find_path(UPWELL_LIBPQ_HEADERS libpq-fe.h PATH_SUFFIXES postgresql pgsql)
if(UPWELL_LIBPQ_HEADERS)
  add_library(upwell::libpq_headers INTERFACE IMPORTED)
  target_include_directories(upwell::libpq_headers INTERFACE "${UPWELL_LIBPQ_HEADERS}")
else()
  upwell_conda_headers(upwell::libpq_headers libpq 15.10)
endif()

# Never bundled, so that the system's security updates reach it.
find_package(OpenSSL 3 QUIET)
if(NOT OpenSSL_FOUND)
  upwell_conda_headers(OpenSSL::Crypto openssl 3.0.20)
  find_library(UPWELL_LIBCRYPTO NAMES libcrypto.so.3 REQUIRED)
  find_library(UPWELL_LIBSSL NAMES libssl.so.3 REQUIRED)
  target_link_libraries(OpenSSL::Crypto INTERFACE "${UPWELL_LIBCRYPTO}")
  add_library(OpenSSL::SSL INTERFACE IMPORTED)
  target_link_libraries(OpenSSL::SSL INTERFACE "${UPWELL_LIBSSL}" OpenSSL::Crypto)
endif()

if(UPWELL_CLI)
  find_package(CLI11 2.3 QUIET CONFIG)
  if(NOT CLI11_FOUND)
    upwell_conda_headers(CLI11::CLI11 cli11 2.7.2)
  endif()

  find_package(nlohmann_json 3.11 QUIET CONFIG)
  if(NOT nlohmann_json_FOUND)
    upwell_conda_headers(nlohmann_json::nlohmann_json nlohmann_json 3.12.0)
  endif()

  # Its interface changes between minor versions, and its package accepts only the one asked for.
  find_package(httplib 0.43 QUIET CONFIG)
  if(NOT httplib_FOUND)
    upwell_conda_headers(httplib::httplib cpp-httplib 0.43.2)
  endif()

  find_package(PkgConfig QUIET)
  if(PkgConfig_FOUND)
    pkg_check_modules(libedit QUIET IMPORTED_TARGET libedit)
  endif()
  if(libedit_FOUND)
    add_library(upwell::libedit ALIAS PkgConfig::libedit)
  else()
    upwell_cached(libedit_folder libedit-3.1.20260512 upwell_fetch_conda_package
                  libedit=3.1.20260512)
    upwell_bundle(upwell::libedit "${libedit_folder}/lib/libedit.so.0" "${libedit_folder}/include")
  endif()
endif()
