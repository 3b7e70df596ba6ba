/* Arithmetic on sizes that come from files or users. Each returns false on overflow. */
#ifndef LM_BASE_CHECKED_H
#define LM_BASE_CHECKED_H

#include "base/portable.h"

static inline bool lm_checked_add(uint64_t a, uint64_t b, uint64_t *sum)
{
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool lm_checked_multiply(uint64_t a, uint64_t b, uint64_t *product)
{
    return !__builtin_mul_overflow(a, b, product);
}

/* Whether `size` bytes at `offset` lie inside `total` bytes. */
static inline bool lm_range_inside(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

#endif
