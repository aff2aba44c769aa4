"""The processors, libraries and kinds of exception handling that projects are compiled for."""

_NEWLIB = "/usr/include/newlib"
# Debian has no C++ library for bare RISC-V, so the headers of Arm's, which is also 32-bit, serve.
_LIBSTDCXX = f"{_NEWLIB}/c++/12.2.1"
_HEADERS = (_LIBSTDCXX, f"{_LIBSTDCXX}/arm-none-eabi/thumb/v7e-m/nofp", _NEWLIB)
_BARE = " ".join(["-fno-pic -nostdlibinc -D_GNU_SOURCE", *(f"-isystem {h}" for h in _HEADERS)])
# With these, a source that says `throw` or `catch` still compiles, and gets no cleanup or handler.
_NO_EXCEPTIONS = (
    "-fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables "
    "-Xclang -fcxx-exceptions -U__cpp_exceptions -w"
)

HOST = "x86-64"
FLAGS = {
    HOST: "",
    "x86-64-no-unwind": _NO_EXCEPTIONS,
    "aarch64": "--target=aarch64-linux-gnu -stdlib=libc++",
    "thumb": f"--target=thumbv7em-none-eabi {_BARE} {_NO_EXCEPTIONS}",
    "thumb1": f"--target=thumbv6m-none-eabi {_BARE} {_NO_EXCEPTIONS}",
    "thumb-exceptions": f"--target=thumbv7m-none-eabi {_BARE}",
    "riscv32": f"--target=riscv32-unknown-elf -march=rv32imac {_BARE} {_NO_EXCEPTIONS}",
    "wasm32": f"--target=wasm32-wasi -fno-pic {_NO_EXCEPTIONS}",
}
