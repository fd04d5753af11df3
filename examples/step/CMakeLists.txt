cmake_minimum_required(VERSION 3.22)
project(step CXX)

find_package(commreplay REQUIRED)
add_executable(step step.cc)
target_link_libraries(step PRIVATE commreplay::replay commreplay::report commreplay::sim)
