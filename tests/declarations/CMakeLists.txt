# We declare what we use of NVIDIA's interfaces ourselves, so that one binary starts without them.
# Where their headers are installed, these tests hold our declarations to them.
set(COMMREPLAY_NCCL_SOURCE "" CACHE PATH "NCCL's source tree, which alone has its plugin headers")
find_package(CUDAToolkit QUIET)
find_package(Python3 QUIET COMPONENTS Interpreter)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_ROOT} ENV NCCL_ROOT
          ENV NCCL_HOME PATH_SUFFIXES include)

set(includes)
if(CUDAToolkit_FOUND)
  list(APPEND includes ${CUDAToolkit_INCLUDE_DIRS})
  # CUDA 13 keeps a header that nccl.h needs in this folder.
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl)
  list(APPEND includes ${cccl})
endif()
if(NCCL_INCLUDE_DIR)
  list(APPEND includes ${NCCL_INCLUDE_DIR})
endif()
list(TRANSFORM includes PREPEND -I)

if(Python3_FOUND)
  set(check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check.py)
  add_test(NAME declarations.AllCanBeChecked COMMAND ${check})
  add_test(NAME declarations.FaultsAreFound
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_test.py
                   ${CMAKE_CXX_COMPILER})
  add_test(NAME declarations.MatchInstalledHeaders
           COMMAND ${check} ${CMAKE_CXX_COMPILER} ${includes})
  set_tests_properties(declarations.MatchInstalledHeaders PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(COMMREPLAY_NCCL_SOURCE)
  set(plugin_headers ${COMMREPLAY_NCCL_SOURCE}/src/include/plugin)
  if(NOT EXISTS ${plugin_headers}/profiler/profiler_v4.h)
    message(FATAL_ERROR "${COMMREPLAY_NCCL_SOURCE} is not the source of NCCL 2.27 or later")
  endif()
  # They need one name of this header, which would bring in most of NCCL.
  file(CONFIGURE OUTPUT os.h CONTENT "using ncclPid_t = pid_t;\n")
  add_test(NAME declarations.MatchProfilerHeaders
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only ${includes} -I${plugin_headers}
                   -I${CMAKE_CURRENT_BINARY_DIR} -I${PROJECT_SOURCE_DIR}
                   ${CMAKE_CURRENT_SOURCE_DIR}/profiler.cc)
  add_test(NAME declarations.MatchTunerHeaders
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only ${includes} -I${plugin_headers}
                   -I${plugin_headers}/.. -I${PROJECT_SOURCE_DIR}
                   ${CMAKE_CURRENT_SOURCE_DIR}/tuner.cc)
endif()

# Without NCCL's source they are empty. This gives clang-tidy a compile command for them.
add_library(plugin_declarations OBJECT EXCLUDE_FROM_ALL profiler.cc tuner.cc)
