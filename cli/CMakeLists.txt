add_executable(commreplay)
commreplay_sources(commreplay)
set_target_properties(commreplay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(commreplay PRIVATE
  commreplay::replay commreplay::report commreplay::sim commreplay::trace commreplay::tune
  Boost::program_options)
# Drops MPI's library if replay/mpi/late.h has left no use of it.
target_link_options(commreplay PRIVATE LINKER:--as-needed)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS
  COMMREPLAY_VERSION="${PROJECT_VERSION}")
