# Adds every .cc file under the current folder to `target`, with the project's warnings.
function(commreplay_sources target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  target_sources(${target} PRIVATE ${sources})
  target_compile_options(${target} PRIVATE ${COMMREPLAY_WARNINGS})
endfunction()

# Takes the sources whose path matches `pattern` out of `target` again.
function(commreplay_leave_out target pattern)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX ${pattern})
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")
endfunction()

# Makes the current folder the library commreplay::<name>.
function(commreplay_library name)
  add_library(commreplay_${name} STATIC)
  add_library(commreplay::${name} ALIAS commreplay_${name})
  set_target_properties(commreplay_${name} PROPERTIES EXPORT_NAME ${name})
  commreplay_sources(commreplay_${name})
  target_compile_features(commreplay_${name} PUBLIC cxx_std_20)
  target_include_directories(commreplay_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()
