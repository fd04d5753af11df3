# Clang mangles one of fmt 9's names differently from the GCC that built the shared library.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND fmt_VERSION VERSION_LESS 10)
  set(fmt_library fmt::fmt-header-only)
else()
  set(fmt_library fmt::fmt)
endif()

commreplay_library(trace)
target_link_libraries(commreplay_trace
  PUBLIC commreplay::proto ${fmt_library}
  PRIVATE commreplay_libarchive PkgConfig::libisal PkgConfig::libzstd simdjson::simdjson
          SQLite::SQLite3 Threads::Threads)

# The code includes fmt/core.h, which compiles far faster but has since lost fmt::format.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_options(commreplay_trace PUBLIC "SHELL:-include fmt/format.h")
endif()
