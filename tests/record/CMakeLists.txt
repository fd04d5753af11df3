commreplay_test(record commreplay::report commreplay_record_writer)
commreplay_leave_out(record_test "/programs/[^/]*$")
add_dependencies(record_test commreplay)

if(MPI_CXX_FOUND)
  add_executable(mpi_job programs/mpi_job.cc)
  target_compile_options(mpi_job PRIVATE ${COMMREPLAY_WARNINGS} -fno-sanitize=all)
  target_link_options(mpi_job PRIVATE -fno-sanitize=all)
  target_link_libraries(mpi_job PRIVATE MPI::MPI_CXX Threads::Threads)
  add_dependencies(record_test mpi_job)
  set_source_files_properties(launched/mpi_test.cc PROPERTIES COMPILE_DEFINITIONS
    "MPIEXEC=\"${MPIEXEC_EXECUTABLE}\"")
else()
  commreplay_leave_out(record_test "/launched/[^/]*$")
endif()

# Plays an MPI of a third kind, which a program loads as Python would.
add_library(other_mpi MODULE programs/other_mpi.cc)
target_link_libraries(other_mpi PRIVATE ${CMAKE_DL_LIBS})
add_executable(load_other_mpi programs/load_other_mpi.cc)
target_link_libraries(load_other_mpi PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(record_test other_mpi load_other_mpi)
