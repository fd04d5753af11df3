commreplay_library(replay)
target_link_libraries(commreplay_replay
  PUBLIC commreplay::trace
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(numbers.cc PROPERTIES COMPILE_OPTIONS -fopenmp-simd)

if(MPI_CXX_FOUND)
  target_link_libraries(commreplay_replay PRIVATE MPI::MPI_CXX)
  # See mpi/late.h. An MPI that is static, or that the compiler brings along, is called directly.
  foreach(library IN LISTS MPI_CXX_LIBRARIES)
    file(REAL_PATH ${library} versioned)
    if(versioned MATCHES "/(libmpi(ch)?\\.so\\.[0-9]+)[^/]*$")
      file(GLOB mpi_sources CONFIGURE_DEPENDS mpi/*.cc)
      set_source_files_properties(${mpi_sources} PROPERTIES COMPILE_DEFINITIONS
                                  COMMREPLAY_MPI_LIBRARY="${CMAKE_MATCH_1}")
    endif()
  endforeach()
  commreplay_leave_out(commreplay_replay "/without_mpi\\.cc$")
else()
  message(STATUS "Building without MPI: everything works but --backend mpi")
  commreplay_leave_out(commreplay_replay "/replay/mpi/[^/]*$")
endif()

# The bare loops that gpu-check and bench/speed.py compare the replay with.
function(commreplay_bare_loop name library)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/bench/${name}.cc)
  target_compile_options(${name} PRIVATE ${COMMREPLAY_WARNINGS})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
commreplay_bare_loop(nccl_loop commreplay::replay)
if(MPI_CXX_FOUND)
  commreplay_bare_loop(mpi_loop MPI::MPI_CXX)
  commreplay_bare_loop(mpi_call_cost MPI::MPI_CXX)
endif()
