/* Turns an ICC profile into a table that render jobs apply. */
#ifndef LM_TILES_STYLE_ICC_H
#define LM_TILES_STYLE_ICC_H

#include "base/error.h"
#include "render/job.h"

typedef struct {
    void *table; /* malloc'd; NULL where colours stay as they are */
    uint32_t bytes;
    lm_table_kind kind;
    const char *outcome; /* in words, for metadata */
} lm_conversion;

/* A profile that cannot be used is no failure: it gives no table. */
bool lm_conversion_of_profile(const uint8_t *profile, size_t size, lm_conversion *conversion,
                              lm_error *error);

#endif
