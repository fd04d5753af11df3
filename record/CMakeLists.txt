# The libraries here are loaded into other people's jobs, so they bring nothing along: not even a
# libstdc++.so, which might be older than the job's, or a sanitizer's run time.
set(guest_options ${COMMREPLAY_WARNINGS} -fvisibility=hidden -fno-exceptions -fno-sanitize=all)

add_library(commreplay_record_writer STATIC settings.cc writer.cc)
set_target_properties(commreplay_record_writer PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(commreplay_record_writer PRIVATE ${guest_options})
target_include_directories(commreplay_record_writer PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(commreplay_record_writer PUBLIC Threads::Threads)

# The command's side, which starts the job.
file(GLOB job_sources CONFIGURE_DEPENDS job/*.cc)
add_library(commreplay_record_job STATIC ${job_sources})
target_compile_options(commreplay_record_job PRIVATE ${COMMREPLAY_WARNINGS})
target_link_libraries(commreplay_record_job PRIVATE commreplay_record_writer commreplay::trace)
target_link_libraries(commreplay PRIVATE commreplay_record_job)

# Makes the folder `name` the library `file`, in the build tree's and the installation's
# lib/commreplay. `exports` is its version script.
function(commreplay_record_library name file exports)
  set(target commreplay_record_${name})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "${exports}\n")
  add_library(${target} MODULE ${sources})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} LINK_DEPENDS ${script}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/commreplay)
  target_compile_options(${target} PRIVATE ${guest_options})
  target_link_libraries(${target} PRIVATE commreplay_record_writer Boost::headers ${CMAKE_DL_LIBS})
  # Signal handlers point into it, so it must stay when NCCL unloads it.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -fno-sanitize=all
    LINKER:--version-script=${script},--exclude-libs,ALL,--gc-sections,--as-needed,-z,nodelete,-z,defs)
  add_dependencies(commreplay ${target})
  install(TARGETS ${target} DESTINATION lib/commreplay)
endfunction()

# MPI's functions keep no version, so that they replace those of any. See MPI4 in entry_points.cc.
commreplay_record_library(mpi commreplay-mpi "LINKED { local: _*; };")
commreplay_record_library(nccl nccl-profiler-commreplay "{ global: ncclProfiler_v*; local: *; };")
commreplay_record_library(tuner nccl-tuner-commreplay "{ global: ncclTunerPlugin_v*; local: *; };")

add_executable(nccl_plugin_cost EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/nccl_plugin_cost.cc)
target_compile_options(nccl_plugin_cost PRIVATE ${COMMREPLAY_WARNINGS})
target_link_libraries(nccl_plugin_cost PRIVATE commreplay_record_writer ${CMAKE_DL_LIBS})
set_target_properties(nccl_plugin_cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
