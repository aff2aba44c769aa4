# A RISC-V image of the Lua interpreter, with Debian's picolibc and libgcc.
project('lua', 'c', default_options: ['b_staticpic=false', 'b_asneeded=false', 'b_lundef=false'])

isa = ['-march=rv32imac', '-mabi=ilp32']
picolibc = '/usr/lib/picolibc/riscv64-unknown-elf'
libraries = picolibc / 'lib/rv32imac/ilp32'
libgcc = run_command('riscv64-unknown-elf-gcc', isa, '-print-libgcc-file-name', check: true)
board = meson.current_source_dir() / '../board'
source = get_option('sources') / 'lua5.4/src'

machine = [isa, '-mcmodel=medany']
if meson.get_compiler('c').get_id() == 'clang'
  machine += '--target=riscv32-unknown-elf'
  add_project_arguments('-nostdlibinc', language: 'c')
else
  machine += '-misa-spec=2.2'  # In which the base has the instructions that read counters.
endif
add_project_arguments(machine, '-ftls-model=local-exec',
  '-isystem', picolibc / 'include', '-I' + source, '-I' + board, language: 'c')

# Debian's luaconf.h wants this for its search path, which the image has no use for.
configure_file(output: 'lua5.4-deb-multiarch.h', configuration: {'DEB_HOST_MULTIARCH': '""'})

archives = []
foreach name, parts : {
  'lualib': 'auxlib baselib corolib mathlib strlib tablib utf8lib',
  'luacore': 'api code ctype debug do dump func gc lex mem object opcodes parser state string '
    + 'table tm undump vm zio',
}
  sources = []
  foreach part : parts.split()
    sources += source / 'l' + part + '.c'
  endforeach
  archives += static_library(name, sources)
endforeach

executable('lua.elf', 'script.c', board / 'board.c', link_with: archives,
  link_args: [machine, '-nostdlib', '-Wl,-z,norelro', '-L' + libraries, '-L' + board,
    '-T' + board / 'virt.ld', libraries / 'crt0-semihost.o', '-lc', '-lsemihost', '-lc',
    libgcc.stdout().strip()])
