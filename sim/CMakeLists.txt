commreplay_library(sim)
target_link_libraries(commreplay_sim PUBLIC commreplay::trace PRIVATE tomlplusplus::tomlplusplus)

# Only headers, so programs that link the installed library do not need it.
find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(commreplay_sim PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

# Every file in systems/ is built into the library under its own name.
file(GLOB system_files CONFIGURE_DEPENDS systems/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${system_files})
set(built_in_systems "")
foreach(system_file IN LISTS system_files)
  cmake_path(GET system_file STEM name)
  file(READ ${system_file} text)
  string(APPEND built_in_systems "BuiltInSystem{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_systems.inc CONTENT "@built_in_systems@" @ONLY)
target_include_directories(commreplay_sim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
