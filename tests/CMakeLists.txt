find_package(GTest 1.12 QUIET)
if(NOT GTest_FOUND)
  # Later builds need a newer libstdc++ than Debian 12 has.
  upwell_cached(gtest_folder gtest-1.14.0 upwell_fetch_conda_package gtest=1.14.0)
  find_package(GTest REQUIRED CONFIG PATHS "${gtest_folder}" NO_DEFAULT_PATH)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS cpp/support/*.cc)
add_library(upwell_test_support STATIC ${support_sources})
target_include_directories(upwell_test_support PUBLIC cpp ../src)
target_link_libraries(upwell_test_support PUBLIC upwell GTest::gtest)

file(GLOB sqllogic_sources CONFIGURE_DEPENDS cpp/sqllogic/*.cc)
add_executable(sqllogic ${sqllogic_sources})
target_link_libraries(sqllogic PRIVATE upwell_test_support)

# One test for each topic, so that ctest can run them side by side.
file(GLOB topics CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" sql/*)
list(REMOVE_ITEM topics sql/README.md)
foreach(topic IN LISTS topics)
  add_test(NAME ${topic} COMMAND sqllogic --gtest_brief=1 "${CMAKE_CURRENT_SOURCE_DIR}/${topic}")
endforeach()

file(GLOB test_sources CONFIGURE_DEPENDS cpp/*_test.cc)
add_executable(upwell_tests ${test_sources})
target_link_libraries(upwell_tests PRIVATE upwell_test_support GTest::gtest_main SQLite::SQLite3)
target_precompile_headers(upwell_tests PRIVATE cpp/support/database_test.h)
add_test(NAME cpp COMMAND upwell_tests --gtest_brief=1)

# A program of its own, since it stands in for the C library's file functions.
file(GLOB sweep_sources CONFIGURE_DEPENDS cpp/sweep/*.cc)
add_executable(fault_sweep ${sweep_sources})
target_link_libraries(fault_sweep PRIVATE upwell_test_support GTest::gtest_main)
set_target_properties(fault_sweep PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME fault_sweep COMMAND fault_sweep --gtest_brief=1)

add_library(upwell_fuzz_targets STATIC cpp/fuzz/targets.cc)
target_link_libraries(upwell_fuzz_targets PUBLIC upwell_test_support upwell_server)
add_executable(seeded_fuzz cpp/fuzz/seeded_test.cc)
target_link_libraries(seeded_fuzz PRIVATE upwell_fuzz_targets GTest::gtest_main)
add_test(NAME seeded_fuzz COMMAND seeded_fuzz --gtest_brief=1)
if(UPWELL_SANITIZE MATCHES fuzzer)
  add_executable(libfuzzer cpp/fuzz/libfuzzer.cc)
  target_link_libraries(libfuzzer PRIVATE upwell_fuzz_targets)
  target_link_options(libfuzzer PRIVATE -fsanitize=fuzzer)
endif()
