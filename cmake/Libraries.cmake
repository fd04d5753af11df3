# What our libraries link to. The installed CMake package includes this file too.
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(libisal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)

# The shared libarchive loads libxml2 and ICU, which add 1.7 ms to every start. From a static one,
# as Debian has, only the readers of tar and zip come in, and what zip's methods need.
if(NOT TARGET commreplay_libarchive)
  add_library(commreplay_libarchive INTERFACE IMPORTED)
  set(archive_parts "")
  foreach(part libarchive.a libbz2.a liblzma.a libz.a libnettle.so)
    list(APPEND archive_parts ${libarchive_LIBDIR}/${part})
    if(NOT EXISTS ${libarchive_LIBDIR}/${part})
      set(archive_parts PkgConfig::libarchive)
      break()
    endif()
  endforeach()
  target_link_libraries(commreplay_libarchive INTERFACE ${archive_parts} PkgConfig::libzstd)
  target_include_directories(commreplay_libarchive INTERFACE ${libarchive_INCLUDE_DIRS})
endif()

# From version 22 only Protocol Buffers' own package file knows that it needs Abseil; Debian's
# 3.21 has no such file.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

if(COMMREPLAY_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
