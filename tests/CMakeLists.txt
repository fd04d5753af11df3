find_package(GTest REQUIRED)
include(GoogleTest)

# Test code is compiled far more often than it is waited for.
add_compile_options(-O0)

# Makes the current folder the test program <name>_test, linked to the libraries that follow.
function(commreplay_test name)
  add_executable(${name}_test)
  commreplay_sources(${name}_test)
  target_link_libraries(${name}_test PRIVATE test_support GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(support)
add_subdirectory(trace)
add_subdirectory(sim)
add_subdirectory(stand_in)
add_subdirectory(replay)
add_subdirectory(record)
add_subdirectory(report)
add_subdirectory(tune)
add_subdirectory(cli)
add_subdirectory(declarations)
add_subdirectory(fuzz)
add_subdirectory(install)

# Sources that may be in no other target. Without a compile command, clang-tidy guesses their flags.
add_library(only_linted OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/examples/predict/predict.cc ${PROJECT_SOURCE_DIR}/examples/step/step.cc
  ${PROJECT_SOURCE_DIR}/replay/without_mpi.cc)
target_include_directories(only_linted SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(only_linted PRIVATE commreplay::report commreplay::sim commreplay::trace)
