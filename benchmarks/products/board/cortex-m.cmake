# Clang or GCC for a Cortex-M, with Debian's picolibc, libstdc++ and libgcc. CPU names the core.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CPU)
set(CMAKE_C_COMPILER_TARGET arm-none-eabi)
set(CMAKE_CXX_COMPILER_TARGET arm-none-eabi)

function(ask_gcc answer option)
  execute_process(COMMAND arm-none-eabi-gcc -mcpu=${CPU} -mthumb -mfloat-abi=soft ${option}
    OUTPUT_VARIABLE said OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${answer} ${said} PARENT_SCOPE)
endfunction()
ask_gcc(multilib -print-multi-directory)
ask_gcc(libgcc -print-libgcc-file-name)
ask_gcc(gcc_version -dumpversion)

set(picolibc /usr/lib/picolibc/arm-none-eabi)
set(libstdcxx /usr/include/newlib/c++/${gcc_version})
set(machine "-mcpu=${CPU} -mfloat-abi=soft -fshort-enums -ftls-model=local-exec")
if(NOT "$ENV{CC}" MATCHES "gcc$")
  string(APPEND machine " -nostdlibinc")
endif()
set(CMAKE_C_FLAGS_INIT "${machine} -isystem ${picolibc}/include")
set(CMAKE_CXX_FLAGS_INIT "${machine} -isystem ${libstdcxx} \
-isystem ${libstdcxx}/arm-none-eabi/${multilib} -isystem ${picolibc}/include")

set(CMAKE_EXE_LINKER_FLAGS_INIT "-nostdlib -Wl,--target2=rel -Wl,-z,norelro \
-L${picolibc}/lib/${multilib} -L${CMAKE_CURRENT_LIST_DIR} -T ${CMAKE_CURRENT_LIST_DIR}/mps2.ld \
${picolibc}/lib/${multilib}/crt0-semihost.o")
set(CMAKE_C_STANDARD_LIBRARIES "-lc -lsemihost -lc ${libgcc}")
set(CMAKE_CXX_STANDARD_LIBRARIES "-lstdc++ ${CMAKE_C_STANDARD_LIBRARIES}")
