/* QEMU's RISC-V board "virt". It starts at the foot of its RAM, which stands in for flash. */
MEMORY
{
  flash (rx) : ORIGIN = 0x80000000, LENGTH = 1M
  ram (rw) : ORIGIN = 0x80200000, LENGTH = 4M
}

INCLUDE sections.ld
