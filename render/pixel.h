/* The definition of a render job, one output pixel at a time. The GPU runs it as it is. */
#ifndef LM_RENDER_PIXEL_H
#define LM_RENDER_PIXEL_H

#include "render/sample.h"
#include "render/taps.h"

typedef struct {
    const lm_render_cell *cell;
    size_t index; /* of the pixel in the cell */
} lm_mosaic_place;

typedef struct {
    int32_t red, green, blue;
} lm_rgb_sums;

LM_INLINE lm_mosaic_place lm_locate(const lm_render_job *job, const lm_render_cell *cells,
                                    int32_t x, int32_t y)
{
    const uint32_t column = lm_cell_of(&job->x, x);
    const uint32_t row = lm_cell_of(&job->y, y);
    const lm_render_cell *cell = &cells[row * job->columns + column];
    const lm_mosaic_place place = {cell, (size_t)(y - row * job->y.cell_size) * cell->layout.width +
                                             (x - column * job->x.cell_size)};
    return place;
}

/* Whether all cells are opaque 8-bit RGB that needs no styling: the usual slide. */
LM_INLINE bool lm_render_is_plain_rgb(const lm_render_job *job)
{
    return job->bands == 3 && job->type == LM_SAMPLE_U8 && job->white == 0xFF &&
           !job->translucent && !job->style.enabled;
}

LM_INLINE const uint8_t *lm_rgb_at(const lm_render_job *job, const lm_render_cell *cells, int32_t x,
                                   int32_t y)
{
    const lm_mosaic_place place = lm_locate(job, cells, x, y);
    return place.cell->pixels + 3 * place.index;
}

LM_INLINE void lm_add_rgb(lm_rgb_sums *sums, const uint8_t *pixel, int32_t weight)
{
    sums->red += weight * pixel[0];
    sums->green += weight * pixel[1];
    sums->blue += weight * pixel[2];
}

LM_INLINE void lm_put_rgb(uint8_t *pixel, lm_rgb_sums sums)
{
    pixel[0] = lm_round_byte(sums.red);
    pixel[1] = lm_round_byte(sums.green);
    pixel[2] = lm_round_byte(sums.blue);
}

/* All sixteen taps lie in one cell, so it is looked up once. */
LM_INLINE lm_rgb_sums lm_sum_rgb_in_cell(const lm_render_job *job, const lm_render_cell *cells,
                                         uint32_t x, uint32_t y)
{
    const lm_taps across = lm_taps_in_cell(&job->x, x);
    const lm_taps down = lm_taps_in_cell(&job->y, y);
    const lm_render_cell *cell = lm_locate(job, cells, across.low, down.low).cell;
    lm_rgb_sums sums = {0, 0, 0};
    LM_UNROLL
    for (int32_t j = 0; j < LM_SHIFT_TAPS; j++) {
        const uint8_t *line =
            cell->pixels + (size_t)(lm_tap_position(&down, j) - down.low) * cell->layout.width * 3;
        LM_UNROLL
        for (int32_t i = 0; i < LM_SHIFT_TAPS; i++) {
            lm_add_rgb(&sums, line + 3 * (lm_tap_position(&across, i) - across.low),
                       down.weights[j] * across.weights[i]);
        }
    }
    return sums;
}

LM_INLINE lm_rgb_sums lm_sum_rgb(const lm_render_job *job, const lm_render_cell *cells, uint32_t x,
                                 uint32_t y)
{
    const lm_taps across = lm_taps_of(&job->x, job->filter, x);
    const lm_taps down = lm_taps_of(&job->y, job->filter, y);
    lm_rgb_sums sums = {0, 0, 0};
    for (int32_t j = 0; j < down.count; j++) {
        const int32_t weight = lm_tap_weight(&job->y, &down, j);
        for (int32_t i = 0; i < across.count; i++) {
            lm_add_rgb(
                &sums,
                lm_rgb_at(job, cells, lm_tap_position(&across, i), lm_tap_position(&down, j)),
                weight * lm_tap_weight(&job->x, &across, i));
        }
    }
    return sums;
}

LM_INLINE void lm_render_rgb(const lm_render_job *job, const lm_render_cell *cells, uint32_t x,
                             uint32_t y, uint8_t *pixel)
{
    if (job->filter == LM_FILTER_COPY || lm_pixel_filter(job, x, y) == LM_FILTER_COPY) {
        const uint8_t *from =
            lm_rgb_at(job, cells, lm_pixel_under(&job->x, x), lm_pixel_under(&job->y, y));
        /* All loads come first: a store could alias them. */
        const uint8_t red = from[0];
        const uint8_t green = from[1];
        const uint8_t blue = from[2];
        pixel[0] = red;
        pixel[1] = green;
        pixel[2] = blue;
    } else {
        const lm_rgb_sums sums = job->filter == LM_FILTER_SHIFT_IN_CELL
                                     ? lm_sum_rgb_in_cell(job, cells, x, y)
                                     : lm_sum_rgb(job, cells, x, y);
        lm_put_rgb(pixel, sums);
    }
    if (job->output.alpha) {
        pixel[3] = 0xFF;
    }
}

LM_INLINE lm_sample lm_mosaic_sample(const lm_render_job *job, const lm_render_cell *cells,
                                     int32_t x, int32_t y, uint32_t band)
{
    const lm_mosaic_place place = lm_locate(job, cells, x, y);
    return lm_cell_sample(job, place.cell, place.index, band);
}

LM_INLINE lm_sample lm_resample(const lm_render_job *job, const lm_render_cell *cells, uint32_t x,
                                uint32_t y, uint32_t band)
{
    const uint32_t filter = lm_pixel_filter(job, x, y);
    if (filter == LM_FILTER_COPY) {
        return lm_mosaic_sample(job, cells, lm_pixel_under(&job->x, x), lm_pixel_under(&job->y, y),
                                band);
    }
    const lm_taps across = lm_taps_of(&job->x, filter, x);
    const lm_taps down = lm_taps_of(&job->y, filter, y);
    lm_sums sums = {0, 0};
    for (int32_t j = 0; j < down.count; j++) {
        const int32_t weight = lm_tap_weight(&job->y, &down, j);
        for (int32_t i = 0; i < across.count; i++) {
            const lm_sample sample = lm_mosaic_sample(job, cells, lm_tap_position(&across, i),
                                                      lm_tap_position(&down, j), band);
            lm_add_sample(job, &sums, sample, weight * lm_tap_weight(&job->x, &across, i));
        }
    }
    return lm_sample_of_sums(job, sums);
}

/* Writes pixel (x, y) of the picture at `output`. */
LM_INLINE void lm_render_pixel(const lm_render_job *job, const lm_render_cell *cells, uint32_t x,
                               uint32_t y, uint8_t *output)
{
    uint8_t *pixel =
        output + ((size_t)y * job->output.width + x) * lm_layout_pixel_bytes(&job->output);
    const bool shown = x < job->x.shown && y < job->y.shown;
    if (shown && lm_render_is_plain_rgb(job)) {
        lm_render_rgb(job, cells, x, y, pixel);
        return;
    }
    for (uint32_t band = 0; band < job->output.bands; band++) {
        lm_put_sample(job, pixel, band,
                      shown ? lm_resample(job, cells, x, y, lm_source_band(job, band))
                            : lm_transparent(job));
    }
}

#endif
