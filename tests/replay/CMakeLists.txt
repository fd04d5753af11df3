commreplay_test(replay commreplay::replay commreplay::report)
add_dependencies(replay_test commreplay stand_in)
if(MPI_CXX_FOUND)
  add_dependencies(replay_test mpi_spy)
  set_source_files_properties(launched/launcher.cc PROPERTIES COMPILE_DEFINITIONS
    "MPIEXEC=\"${MPIEXEC_EXECUTABLE}\"")
else()
  commreplay_leave_out(replay_test "/launched/outputs_test\\.cc$")
endif()
