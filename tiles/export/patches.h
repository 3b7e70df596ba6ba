/* Many cutouts of one size and frame, read together so that they share batches. */
#ifndef LM_TILES_EXPORT_PATCHES_H
#define LM_TILES_EXPORT_PATCHES_H

#include "tiles/export/cutout.h"

typedef struct {
    int64_t x, y;
    size_t index; /* as its client counts */
} lm_patch;

typedef struct {
    lm_cutout shape;   /* of each, with its samples; at most LM_MAX_VIEW_SIZE a side */
    lm_patch *patches; /* each holds some of the frame; they are sorted into the order of reading */
    size_t count;
    size_t first;    /* the lowest index */
    uint8_t *pixels; /* the results, end to end */
    /* Asked now and then, and may cancel the rest. */
    bool (*is_wanted)(void *context, lm_error *error);
    void *context;
} lm_patch_order;

/* Waits for them. The first that fails is the error, which names it. */
bool lm_read_patches(lm_engine *engine, const lm_patch_order *order, lm_error *error);

#endif
