commreplay_library(report)
target_link_libraries(commreplay_report
  PUBLIC commreplay::trace
  PRIVATE $<BUILD_INTERFACE:Boost::headers> simdjson::simdjson)
set_source_files_properties(summarise/summarise.cc PROPERTIES
  COMPILE_DEFINITIONS COMMREPLAY_VERSION="${PROJECT_VERSION}")
