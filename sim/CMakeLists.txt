commreplay_library(sim)
target_link_libraries(commreplay_sim PUBLIC commreplay::trace PRIVATE tomlplusplus::tomlplusplus)

# Only headers, so programs that link the installed library do not need it.
find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(commreplay_sim PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

# Every file in systems/ is built into the library under its own name, common.toml first.
file(GLOB system_files CONFIGURE_DEPENDS systems/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${system_files})
set(built_in_systems "")
foreach(system_file IN LISTS system_files)
  cmake_path(GET system_file STEM name)
  file(READ ${system_file} text)
  set(entry "BuiltInSystem{\"${name}\", R\"toml(${text})toml\"},\n")
  if(name STREQUAL common)
    string(PREPEND built_in_systems "${entry}")
  else()
    string(APPEND built_in_systems "${entry}")
  endif()
endforeach()
file(CONFIGURE OUTPUT built_in_systems.inc CONTENT "@built_in_systems@" @ONLY)
target_include_directories(commreplay_sim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB fit_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/fit_systems/*.cc)
add_executable(fit_systems ${fit_sources})
target_compile_options(fit_systems PRIVATE ${COMMREPLAY_WARNINGS})
target_link_libraries(fit_systems PRIVATE commreplay::sim)
set_target_properties(fit_systems PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
