commreplay_test(tune commreplay::tune ${CMAKE_DL_LIBS})
add_dependencies(tune_test commreplay stand_in)
