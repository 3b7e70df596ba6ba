/* A render job composes a mosaic of cells into one picture. It is flat, so it can be uploaded.
 *
 * Each output pixel is resampled in the cells' own depth, then styled, then flattened onto white
 * unless the output has alpha. render/pixel.h defines the arithmetic. */
#ifndef LM_RENDER_JOB_H
#define LM_RENDER_JOB_H

#include "base/layout.h"

enum {
    LM_MAX_MOSAIC = 128,   /* cells */
    LM_MAX_SPAN = 32,      /* pixels */
    LM_WEIGHT_BITS = 10,   /* the weights of one direction add up to 1 << LM_WEIGHT_BITS */
    LM_POSITION_BITS = 28, /* the fraction of `phase` and `step` */
    LM_SPAN_BITS = 16,     /* the fraction of `span` */
    LM_CELL_BITS = 44,     /* the fraction of `cell_reciprocal` */
    LM_GAIN_BITS = 23,     /* the fraction of `gain` */
    LM_SHIFT_TAPS = 4,
};

/* One cell of a mosaic. `pixels` is an address where the job runs, aligned to 16 bytes, or NULL for
 * a cell that is transparent. Cells have the same bands and type, but may differ in alpha. */
typedef struct {
    const uint8_t *pixels;
    lm_layout layout;
} lm_render_cell;

/* How output pixel i is made along one direction. */
typedef enum {
    LM_FILTER_COPY,          /* mosaic pixel origin + i */
    LM_FILTER_SHIFT,         /* `taps` on the four from origin + i - 1 */
    LM_FILTER_SHIFT_IN_CELL, /* the same, but a tap never leaves the cell of origin + i */
    LM_FILTER_AREA,          /* the mean over `span` pixels from origin + phase + i * step */
} lm_filter;

/* One direction of a job. Mosaic pixel 0 is the first cell's first. */
typedef struct {
    uint64_t step;
    uint64_t cell_reciprocal;
    uint32_t cell_size; /* the last cell may be smaller, but holds pixel `last` */
    int32_t origin;
    int32_t last;   /* a tap outside 0 to `last` takes the nearest pixel inside */
    uint32_t shown; /* output pixels from here on are padding: white and transparent */
    uint32_t phase, span;
    uint32_t span_reciprocal; /* a whole weight over `span`, with 32 fraction bits */
    /* The second set is for a cell's last pixel under LM_FILTER_SHIFT_IN_CELL. */
    int16_t taps[2][LM_SHIFT_TAPS];
} lm_render_axis;

/* Turns native samples into 8-bit RGB: `range` values from `low` are stretched over 0 to 255. */
typedef struct {
    uint16_t enabled;
    uint16_t bands[3];
    int32_t low, range;
    uint32_t gain;
} lm_render_style;

typedef struct {
    lm_layout output;
    uint32_t columns, rows; /* the mosaic's cells, given row by row */
    uint16_t bands;         /* of the cells */
    uint8_t type;           /* of the cells */
    uint8_t filter;         /* lm_filter */
    lm_render_axis x, y;
    int32_t black, white; /* the range of the cells' samples */
    uint32_t translucent; /* 1 if any cell is absent or has alpha */
    /* A bit for each cell that LM_FILTER_SHIFT_IN_CELL copies, as it is in place already. */
    uint32_t unshifted[LM_MAX_MOSAIC / 32];
    lm_render_style style;
} lm_render_job;

#endif
