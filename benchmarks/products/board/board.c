// Runs an image's self-test, and prints how many instructions and how much
// stack it took. The count holds under QEMU's `-icount shift=0`, where an
// instruction takes a nanosecond.
#include "board.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define PAINT 0x5ca1ab1eu

extern uint32_t __stack_limit[], __stack[];

#ifdef __riscv
static void start_counting(void) {}

static unsigned long instructions(void) {
  unsigned long count;
  __asm__ volatile("csrr %0, minstret" : "=r"(count));
  return count;
}
#else
#define SYSTICK ((volatile uint32_t *)0xe000e010)
enum { CONTROL, RELOAD, CURRENT };
enum { PERIOD = 1 << 12, NANOSECONDS_A_TICK = 40 };

static volatile uint32_t periods;

// Only the vector table leads here.
void arm_systick_isr(void) { ++periods; }

static void start_counting(void) {
  SYSTICK[RELOAD] = PERIOD - 1;
  SYSTICK[CURRENT] = 0;
  SYSTICK[CONTROL] = 7; // Count the processor's clock, and interrupt at zero.
  while (SYSTICK[CURRENT] == 0) {
  }
}

static unsigned long instructions(void) {
  uint32_t whole, left;
  do {
    whole = periods;
    left = SYSTICK[CURRENT];
  } while (whole != periods || left == 0);
  return (whole * PERIOD + PERIOD - left) * NANOSECONDS_A_TICK;
}
#endif

void board_fail(const char *condition) {
  printf("failed: %s\n", condition);
  exit(1);
}

// The frame of the painter is the last on the stack, and it leaves room for its
// own variables.
__attribute__((noinline)) static void paint_stack(void) {
  volatile uint32_t *end = (uint32_t *)__builtin_frame_address(0) - 16;
  for (volatile uint32_t *word = __stack_limit; word < end; ++word)
    *word = PAINT;
}

static unsigned long stack_used(void) {
  volatile uint32_t *word = __stack_limit;
  while (*word == PAINT)
    ++word;
  return (uintptr_t)__stack - (uintptr_t)word;
}

int main(void) {
  paint_stack();
  start_counting();
  unsigned long started = instructions();
  self_test();
  unsigned long taken = instructions() - started;
  printf("passed: %lu instructions, %lu bytes of stack\n", taken, stack_used());
  return 0;
}
