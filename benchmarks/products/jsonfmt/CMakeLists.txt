# A JSON formatter for WASI, made of JsonCpp. SOURCES holds Debian's source packages.
cmake_minimum_required(VERSION 3.19)
project(jsonfmt CXX)

foreach(option JSONCPP_WITH_TESTS JSONCPP_WITH_POST_BUILD_UNITTEST JSONCPP_WITH_PKGCONFIG_SUPPORT
    JSONCPP_WITH_CMAKE_PACKAGE BUILD_SHARED_LIBS BUILD_OBJECT_LIBS)
  set(${option} OFF CACHE BOOL "")
endforeach()
add_subdirectory(${SOURCES}/libjsoncpp jsoncpp EXCLUDE_FROM_ALL)
target_compile_definitions(jsoncpp_static PUBLIC JSON_USE_EXCEPTION=0)

add_executable(jsonfmt.wasm jsonfmt.cpp)
target_link_libraries(jsonfmt.wasm jsoncpp_static)
