#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
    HEAP_BYTES = 64 << 20 /* the size and alignment of glibc's heaps for threads */
};

void lm_prefer_huge_pages(const void *block)
{
    static _Thread_local const char *advised;
    const char *heap = (const char *)block - (uintptr_t)block % HEAP_BYTES;
    if (heap != advised) {
        advised = heap;
        (void)madvise((void *)heap, HEAP_BYTES, MADV_HUGEPAGE);
    }
}
