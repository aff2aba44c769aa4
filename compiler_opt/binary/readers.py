"""Reading an object or a linked file, whichever its format."""

from compiler_opt.binary import bitstream, elf, objects, wasm


def read(data: bytes) -> objects.Contents:
    """Reads an ELF, WebAssembly or LTO object. Raises `ValueError` for anything else."""
    for magic, reader in (
        (elf.MAGIC, elf.read),
        (wasm.MAGIC, wasm.read),
        (bitstream.MAGIC, bitstream.read),
    ):
        if data.startswith(magic):
            return reader(data)
    raise ValueError("neither ELF nor WebAssembly")


def section_sizes(data: bytes) -> dict[str, int]:
    """Returns the sections that count in a model link, with all code as `objects.CODE`."""
    if data.startswith(wasm.MAGIC):
        return wasm.section_sizes(data)
    if data.startswith(elf.MAGIC):
        return elf.section_sizes(data)
    raise ValueError("neither ELF nor WebAssembly")
