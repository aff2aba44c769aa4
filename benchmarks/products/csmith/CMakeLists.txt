# A program for each file that csmith wrote.
cmake_minimum_required(VERSION 3.19)
project(csmith C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)

include_directories(/usr/include/csmith)
# csmith makes every function static. Most are called once, and then any sensible policy inlines.
add_compile_options(-w -Dstatic=)
add_link_options(-s)
file(GLOB programs ${SOURCES}/csmith-programs/*.c)
foreach(program ${programs})
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program})
endforeach()
