# Clang for WASI, with Debian's wasi-libc and libc++.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_COMPILER_TARGET wasm32-wasi)
set(CMAKE_CXX_FLAGS_INIT "-fno-exceptions")
# Clang would run any wasm-opt that is on the PATH. The benchmark measures that step apart.
set(CMAKE_EXE_LINKER_FLAGS_INIT "--no-wasm-opt -Wl,--strip-all")
