// What a firmware image and its board ask of each other.
#ifndef BOARD_H
#define BOARD_H

#ifdef __cplusplus
extern "C" {
#endif

// The image's work. It returns only if every CHECK held.
void self_test(void);

// Names the check that failed, and ends QEMU with status 1.
__attribute__((noreturn)) void board_fail(const char *condition);

#define CHECK(condition) ((condition) ? (void)0 : board_fail(#condition))

#ifdef __cplusplus
}
#endif

#endif
