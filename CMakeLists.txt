cmake_minimum_required(VERSION 3.22)
project(commreplay VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Report, simulate and replay a job's collective communication")

option(COMMREPLAY_MPI "Build the mpi back end, if MPI is found" ON)
option(COMMREPLAY_TESTS "Build the tests" ON)
option(COMMREPLAY_FUZZERS "Link the fuzzer, which needs the fuzz preset" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Compiler)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
include(Libraries)
include(Targets)

# Loading the shared library is a tenth of a small simulation, so prefer its static twin.
string(REGEX REPLACE "\\.so$" ".a" static_protobuf "${Protobuf_LIBRARY_RELEASE}")
if(EXISTS "${static_protobuf}")
  set_target_properties(protobuf::libprotobuf PROPERTIES
                        IMPORTED_LOCATION_RELEASE ${static_protobuf})
endif()

add_subdirectory(proto)
add_subdirectory(trace)
add_subdirectory(sim)
add_subdirectory(replay)
add_subdirectory(report)
add_subdirectory(tune)
add_subdirectory(cli)
add_subdirectory(record)
include(Install)

if(COMMREPLAY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
