# SQLite's shell, stripped, from the amalgamation as most users build it.
cmake_minimum_required(VERSION 3.19)
project(sqlite C)

set(source ${SOURCES}/sqlite3-amalgamation)
add_executable(sqlite3 ${source}/shell.c ${source}/sqlite3.c)
target_compile_definitions(sqlite3 PRIVATE SQLITE_THREADSAFE=0 SQLITE_OMIT_LOAD_EXTENSION)
target_link_libraries(sqlite3 m)
target_link_options(sqlite3 PRIVATE -s)
