/* Counted references that threads share. */
#ifndef LM_BASE_REFERENCES_H
#define LM_BASE_REFERENCES_H

#include "base/portable.h"

#include <stdatomic.h>

/* In a program built with ThreadSanitizer, the library's atomics are invisible unless it tells. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);
__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Whether that was the last one. */
static inline bool lm_drop_reference(atomic_uint *count)
{
    if (__tsan_release) {
        __tsan_release(count);
    }
    const bool last = atomic_fetch_sub(count, 1) == 1;
    if (last && __tsan_acquire) {
        __tsan_acquire(count);
    }
    return last;
}

#endif
