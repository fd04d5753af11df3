# One library plays CUDA's driver, NCCL, NVML and cuBLAS, under each of their names.
# It is never installed.
set(folder ${PROJECT_BINARY_DIR}/stand_in)
add_library(stand_in MODULE arithmetic.cc cublas.cc cuda.cc device.cc exchange.cc nccl.cc nvml.cc
                            profiler.cc registration.cc)
target_link_libraries(stand_in PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
foreach(name libcublas.so.12 libcuda.so.1 libnccl.so.2 libnvidia-ml.so.1)
  add_custom_command(TARGET stand_in POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:stand_in> ${folder}/${name})
endforeach()

if(MPI_CXX_FOUND)
  add_library(mpi_spy MODULE mpi_spy.cc)
  target_link_libraries(mpi_spy PRIVATE MPI::MPI_CXX fmt::fmt)
  set(spy mpi_spy)
endif()

foreach(target stand_in ${spy})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE ${COMMREPLAY_WARNINGS})
endforeach()
