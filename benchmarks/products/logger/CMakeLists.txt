# A Cortex-M4 image of three C libraries. SOURCES holds Debian's source packages.
cmake_minimum_required(VERSION 3.19)
project(logger C)

add_subdirectory(${SOURCES}/libyaml yaml EXCLUDE_FROM_ALL)

# zlib's own CMakeLists.txt renames a header in its source folder.
set(parts adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil)
list(TRANSFORM parts REPLACE ".+" "${SOURCES}/zlib/\\0.c")
add_library(z STATIC ${parts})
target_include_directories(z PUBLIC ${SOURCES}/zlib)
target_compile_definitions(z PRIVATE DYNAMIC_CRC_TABLE __STDC_NO_ATOMICS__)
target_compile_options(z PRIVATE -Wno-deprecated-non-prototype)

add_library(lz4 STATIC ${SOURCES}/lz4/lib/lz4.c)
target_include_directories(lz4 PUBLIC ${SOURCES}/lz4/lib)
target_compile_definitions(lz4 PRIVATE LZ4_HEAPMODE=1)

add_executable(logger.elf logger.c ../board/board.c)
target_include_directories(logger.elf PRIVATE ../board)
target_link_libraries(logger.elf yaml z lz4)
target_link_options(logger.elf PRIVATE -Wl,-Map=logger.map)
