/* The CPU's resampling of part of one output row, in the cells' own samples. */
#ifndef LM_RENDER_ROW_H
#define LM_RENDER_ROW_H

#include "render/job.h"

typedef struct {
    int32_t position, weight;
} lm_row_tap;

typedef struct {
    const lm_render_job *job;
    const lm_render_cell *cells;
    uint32_t tap_count; /* for each output pixel of a row */
    lm_row_tap *taps;
    void *sums;
    uint8_t *pixels;
} lm_resampler;

size_t lm_resampler_scratch_bytes(const lm_render_job *job);
lm_resampler lm_resampler_start(const lm_render_job *job, const lm_render_cell *cells,
                                void *scratch);

/* Gives `count` pixels from (x, y) as a cell, which may have alpha if the job is translucent, and
 * lasts until the next call. Under LM_FILTER_SHIFT_IN_CELL they must lie over one cell. */
lm_render_cell lm_resample_row(const lm_resampler *resampler, uint32_t x, uint32_t y,
                               uint32_t count);

#endif
