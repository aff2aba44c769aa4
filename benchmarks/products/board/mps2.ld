/* Arm's MPS2 board, as QEMU has it. */
MEMORY
{
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 1M
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

INCLUDE sections.ld
