// The run-time functions of ARM's ABI that clang calls, and that the port does not define.

#include <stddef.h>
#include <string.h>

#define USED __attribute__((used))
#define ALIGNED_FORMS(name)                                                    \
  __typeof__(name) name##4 __attribute__((alias(#name)));                      \
  __typeof__(name) name##8 __attribute__((alias(#name)));

USED void __aeabi_memcpy(void *to, const void *from, size_t size) {
  memcpy(to, from, size);
}

USED void __aeabi_memmove(void *to, const void *from, size_t size) {
  memmove(to, from, size);
}

USED void __aeabi_memset(void *to, size_t size, int value) {
  memset(to, value, size);
}

USED void __aeabi_memclr(void *to, size_t size) { memset(to, 0, size); }

ALIGNED_FORMS(__aeabi_memcpy)
ALIGNED_FORMS(__aeabi_memmove)
ALIGNED_FORMS(__aeabi_memset)
ALIGNED_FORMS(__aeabi_memclr)
