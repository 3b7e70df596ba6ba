/* A part of the budget, for memory that clients can hold for as long as they are slow. The rest
 * stays the engine's. Thread-safe. */
#ifndef LM_SERVER_HTTP_SHARE_H
#define LM_SERVER_HTTP_SHARE_H

#include "base/budget.h"

#include <stdatomic.h>

typedef struct {
    lm_budget *budget;
    size_t limit;
    atomic_size_t used;
} lm_share;

static inline bool lm_share_reserve(lm_share *share, size_t bytes)
{
    if (atomic_fetch_add(&share->used, bytes) + bytes <= share->limit &&
        lm_budget_reserve(share->budget, bytes)) {
        return true;
    }
    atomic_fetch_sub(&share->used, bytes);
    return false;
}

static inline void lm_share_release(lm_share *share, size_t bytes)
{
    lm_budget_release(share->budget, bytes);
    atomic_fetch_sub(&share->used, bytes);
}

#endif
