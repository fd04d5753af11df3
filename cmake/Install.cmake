# What `cmake --install` and the Debian package hold.
include(CMakePackageConfigHelpers)

# The entry points of docs/library.md. What they include is installed with them, but not promised.
set(pending_headers
  replay/replay.h report/run/render.h report/summarise/summarise.h sim/catalog.h sim/engine.h
  sim/predict.h trace/base/error.h trace/fill/schedule.h trace/formats/read.h)
# Other programs spell them <commreplay/trace/trace.h>, which cannot clash with folders of their own.
set(staged_dir ${PROJECT_BINARY_DIR}/include/commreplay)
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/commreplay)
set(installed_headers "")
while(pending_headers)
  list(POP_FRONT pending_headers header)
  if(header IN_LIST installed_headers OR header MATCHES "^proto/")
    continue()
  endif()
  list(APPEND installed_headers ${header})
  file(STRINGS ${header} includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
  list(APPEND pending_headers ${includes})

  file(READ ${header} text)
  string(REPLACE "#include \"" "#include \"commreplay/" text "${text}")
  file(CONFIGURE OUTPUT ${staged_dir}/${header} CONTENT "${text}" @ONLY)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${staged_dir}/${header} DESTINATION ${include_dir}/${folder})
endwhile()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${installed_headers})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/generated/proto ${staged_dir}/proto SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/generated/proto/result.pb.h DESTINATION ${include_dir}/proto)

install(TARGETS commreplay)
# Libraries from outside the system's folders, as in a conda environment, stay within reach.
set_target_properties(commreplay PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/commreplay)
install(TARGETS commreplay_proto commreplay_replay commreplay_report commreplay_sim commreplay_trace
        EXPORT commreplay-targets)
install(EXPORT commreplay-targets NAMESPACE commreplay:: DESTINATION ${package_dir})
configure_file(cmake/commreplay-config.cmake.in commreplay-config.cmake @ONLY)
write_basic_package_version_file(commreplay-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/Libraries.cmake ${PROJECT_BINARY_DIR}/commreplay-config.cmake
              ${PROJECT_BINARY_DIR}/commreplay-config-version.cmake DESTINATION ${package_dir})

add_custom_command(
  OUTPUT commreplay.1.gz commreplay.bash
  COMMAND commreplay --manual-page | gzip -9n > commreplay.1.gz
  COMMAND commreplay --completion > commreplay.bash
  DEPENDS commreplay)
add_custom_target(installable ALL DEPENDS commreplay.1.gz commreplay.bash)
install(FILES ${PROJECT_BINARY_DIR}/commreplay.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/commreplay.bash RENAME commreplay
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(data_dir ${CMAKE_INSTALL_DATADIR}/commreplay)
install(DIRECTORY proto DESTINATION ${data_dir} FILES_MATCHING PATTERN *.proto)
install(DIRECTORY examples traces DESTINATION ${data_dir})
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# The manual links to these as they lie in the source tree.
file(RELATIVE_PATH docs_to_data /${CMAKE_INSTALL_DOCDIR} /${data_dir})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/doc_links)
foreach(folder examples proto traces)
  file(CREATE_LINK ${docs_to_data}/${folder} ${PROJECT_BINARY_DIR}/doc_links/${folder} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/doc_links/${folder} TYPE DOC)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The commreplay authors")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(MPI_CXX_FOUND)
  # The launcher must be of the MPI that the program links to.
  if(MPI_CXX_LIBRARIES MATCHES "openmpi")
    set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
  else()
    set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
  endif()
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libarchive-dev, libfmt-dev, libisal-dev, libmpich-dev, libprotobuf-dev, \
libsimdjson-dev, libsqlite3-dev, libtomlplusplus-dev, libzstd-dev, pkg-config")
include(CPack)
