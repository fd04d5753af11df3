commreplay_library(tune)
target_link_libraries(commreplay_tune
  PUBLIC commreplay::report commreplay::sim commreplay::trace
  PRIVATE commreplay_record_job)
