# The SAT solver, stripped. Its own Makefile would link the C library in, which is most of the size.
cmake_minimum_required(VERSION 3.19)
project(minisat CXX)
set(CMAKE_CXX_STANDARD 98)

set(source ${SOURCES}/minisat2/minisat)
add_library(solver STATIC ${source}/core/Solver.cc ${source}/simp/SimpSolver.cc
  ${source}/utils/Options.cc ${source}/utils/System.cc)
target_include_directories(solver PUBLIC ${SOURCES}/minisat2)
target_compile_definitions(solver PUBLIC NDEBUG __STDC_LIMIT_MACROS __STDC_FORMAT_MACROS)

add_executable(minisat ${source}/simp/Main.cc)
target_link_libraries(minisat solver z)
target_link_options(minisat PRIVATE -s)
