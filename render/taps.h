/* Which mosaic pixels an output pixel reads along one direction, and with what weights. */
#ifndef LM_RENDER_TAPS_H
#define LM_RENDER_TAPS_H

#include "render/job.h"

typedef struct {
    int32_t first, count;
    int32_t low, high;      /* taps are moved into this range */
    const int16_t *weights; /* or NULL: by the area that each pixel covers */
    int32_t phase;
} lm_taps;

/* The column or row of cells that holds a mosaic pixel. */
LM_INLINE uint32_t lm_cell_of(const lm_render_axis *axis, int32_t position)
{
    return (uint32_t)(((uint32_t)position * axis->cell_reciprocal) >> LM_CELL_BITS);
}

/* The last mosaic pixel in the same column or row of cells. */
LM_INLINE int32_t lm_cell_end(const lm_render_axis *axis, int32_t position)
{
    return LM_MIN((int32_t)((lm_cell_of(axis, position) + 1) * axis->cell_size) - 1, axis->last);
}

/* The mosaic pixel under output pixel `at`, for a filter that keeps the scale. */
LM_INLINE int32_t lm_pixel_under(const lm_render_axis *axis, uint32_t at)
{
    return lm_clamp(axis->origin + (int32_t)at, 0, axis->last);
}

/* The filter for the output pixels that lie over one cell. */
LM_INLINE uint32_t lm_cell_filter(const lm_render_job *job, uint32_t column, uint32_t row)
{
    const uint32_t cell = row * job->columns + column;
    return (job->unshifted[cell / 32] >> (cell % 32)) & 1 ? (uint32_t)LM_FILTER_COPY : job->filter;
}

LM_INLINE uint32_t lm_pixel_filter(const lm_render_job *job, uint32_t x, uint32_t y)
{
    return lm_cell_filter(job, lm_cell_of(&job->x, lm_pixel_under(&job->x, x)),
                          lm_cell_of(&job->y, lm_pixel_under(&job->y, y)));
}

LM_INLINE lm_taps lm_taps_in_cell(const lm_render_axis *axis, uint32_t at)
{
    const int32_t under = lm_pixel_under(axis, at);
    const int32_t low = (int32_t)(lm_cell_of(axis, under) * axis->cell_size);
    const int32_t end = low + (int32_t)axis->cell_size - 1;
    const lm_taps taps = {
        under - 1, LM_SHIFT_TAPS, low, LM_MIN(end, axis->last), axis->taps[under == end], 0};
    return taps;
}

LM_INLINE lm_taps lm_taps_of(const lm_render_axis *axis, uint32_t filter, uint32_t at)
{
    if (filter == LM_FILTER_SHIFT_IN_CELL) {
        return lm_taps_in_cell(axis, at);
    }
    lm_taps taps = {axis->origin + (int32_t)at, 1, 0, axis->last, NULL, 0};
    if (filter == LM_FILTER_SHIFT) {
        taps.first--;
        taps.count = LM_SHIFT_TAPS;
        taps.weights = axis->taps[0];
    } else if (filter == LM_FILTER_AREA) {
        const uint64_t start = (axis->phase + at * axis->step) >> (LM_POSITION_BITS - LM_SPAN_BITS);
        taps.first = axis->origin + (int32_t)(start >> LM_SPAN_BITS);
        taps.phase = (int32_t)(start & ((1 << LM_SPAN_BITS) - 1));
        taps.count = ((taps.phase + (int32_t)axis->span - 1) >> LM_SPAN_BITS) + 1;
        if (axis->cubic) {
            taps.first--;
            taps.count = LM_SHIFT_TAPS;
        }
    }
    return taps;
}

LM_INLINE int32_t lm_tap_position(const lm_taps *taps, int32_t tap)
{
    return lm_clamp(taps->first + tap, taps->low, taps->high);
}

/* Rounding the running total, not each weight, makes the weights add up exactly. */
LM_INLINE int32_t lm_area_before(const lm_render_axis *axis, const lm_taps *taps, int32_t tap)
{
    const int32_t covered = lm_clamp((tap << LM_SPAN_BITS) - taps->phase, 0, (int32_t)axis->span);
    return (int32_t)(((uint64_t)covered * axis->span_reciprocal + (1U << 31)) >> 32);
}

/* The running total of Catmull-Rom's weights. */
LM_INLINE int32_t lm_spline_before(const lm_taps *taps, int32_t tap)
{
    const int64_t whole = 1 << LM_SPAN_BITS, t = tap == 3 ? whole - taps->phase : taps->phase;
    const int64_t arch = t * (whole - t);
    const int64_t total =
        tap == 2 ? 2 * whole * whole * (whole - t) + arch * (whole - 2 * t) : -arch * (whole - t);
    const int32_t bits = 3 * LM_SPAN_BITS + 1 - LM_WEIGHT_BITS;
    const int32_t rounded = tap % 4 ? (int32_t)((total + ((int64_t)1 << (bits - 1))) >> bits) : 0;
    return tap < 3 ? rounded : (1 << LM_WEIGHT_BITS) - rounded;
}

LM_INLINE int32_t lm_tap_weight(const lm_render_axis *axis, const lm_taps *taps, int32_t tap)
{
    if (taps->weights) {
        return taps->weights[tap];
    }
    if (taps->count == 1) {
        return 1 << LM_WEIGHT_BITS;
    }
    if (axis->cubic) {
        return lm_spline_before(taps, tap + 1) - lm_spline_before(taps, tap);
    }
    return lm_area_before(axis, taps, tap + 1) - lm_area_before(axis, taps, tap);
}

#endif
