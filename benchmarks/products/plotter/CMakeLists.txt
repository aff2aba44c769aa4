# A Cortex-M3 image of two C++ libraries, with exceptions. SOURCES holds Debian's source packages.
cmake_minimum_required(VERSION 3.19)
project(plotter C CXX)
set(CMAKE_CXX_STANDARD 17)

set(FMT_OS OFF CACHE BOOL "")
add_subdirectory(${SOURCES}/fmtlib fmt EXCLUDE_FROM_ALL)
target_compile_definitions(fmt PUBLIC "FMT_STATIC_THOUSANDS_SEPARATOR=','")

set(BUILD_SHARED_LIBS OFF CACHE BOOL "")
add_subdirectory(${SOURCES}/libpolyclipping/cpp clipper EXCLUDE_FROM_ALL)
target_include_directories(polyclipping PUBLIC ${SOURCES}/libpolyclipping/cpp)

add_executable(plotter.elf plotter.cpp ../board/board.c)
target_include_directories(plotter.elf PRIVATE ../board)
target_link_libraries(plotter.elf fmt polyclipping)
target_link_options(plotter.elf PRIVATE -Wl,-Map=plotter.map)
