/* A render job composes a mosaic of cells into one picture. It is flat, so it can be uploaded. */
#ifndef LM_RENDER_JOB_H
#define LM_RENDER_JOB_H

#include "base/layout.h"

/* One cell of a mosaic. `pixels` is an address where the job runs, aligned to 16 bytes, or NULL for
 * a cell that is transparent. */
typedef struct {
    const uint8_t *pixels;
    lm_layout layout;
} lm_render_cell;

typedef struct {
    lm_layout output;
    uint32_t columns, rows; /* the mosaic's cells, given row by row */
} lm_render_job;

#endif
