/* The layout that picolibc's crt0 expects. A board's script names the memories and includes it. */
ENTRY(_start)

SECTIONS
{
  .init : {
    KEEP(*(.text.init.enter))
    KEEP(*(.data.init.enter))
  } > flash

  .text : { *(.text .text.*) } > flash
  .rodata : { *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro .data.rel.ro.*) } > flash
  .got : { *(.got .got.*) } > flash

  .init_array : {
    __preinit_array_start = .;
    __preinit_array_end = .;
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    __init_array_end = .;
    __fini_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
    __fini_array_end = .;
  } > flash

  .ARM.extab : { *(.ARM.extab*) } > flash
  .ARM.exidx : {
    __exidx_start = .;
    *(.ARM.exidx*)
    __exidx_end = .;
  } > flash

  /* The stack comes first in RAM, so that an overflow faults and harms no data. */
  __stack_limit = ORIGIN(ram);
  __stack = __stack_limit + 64K;

  .data __stack : {
    *(.data .data.*)
    __global_pointer$ = . + 0x800;
    *(.sdata .sdata.*)
    . = ALIGN(8);
  } > ram AT > flash
  __data_start = ADDR(.data);
  __data_source = LOADADDR(.data);
  __data_size = SIZEOF(.data);

  /* The one thread's variables, such as errno, are the start of .bss. */
  .tbss (NOLOAD) : ALIGN(8) { *(.tbss .tbss.*) } > ram AT > ram
  .bss (NOLOAD) : ALIGN(8) {
    . += SIZEOF(.tbss);
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
  } > ram AT > ram
  __tls_base = ADDR(.bss);
  __bss_start = ADDR(.bss);
  __bss_size = SIZEOF(.bss);
  __arm32_tls_tcb_offset = 8;

  __heap_start = ADDR(.bss) + SIZEOF(.bss);
  __heap_end = ORIGIN(ram) + LENGTH(ram);
}
