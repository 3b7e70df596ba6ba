/* Row by row: runs of pixels, from cells or from the resampler, are styled into the output. */
#include "render/render.h"

#include "render/pixel.h"
#include "render/row.h"

static void pad(const lm_render_job *job, uint8_t *to, size_t count)
{
    const size_t size = lm_layout_pixel_bytes(&job->output);
    for (uint32_t band = 0; band < job->output.bands && count > 0; band++) {
        lm_put_sample(job, to, band, lm_transparent(job));
    }
    for (size_t done = 1; done < count; done *= 2) {
        memcpy(to + done * size, to, LM_MIN(done, count - done) * size);
    }
}

static void add_alpha_to_rgb(uint8_t *restrict to, const uint8_t *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        memcpy(to + 4 * i, from + 3 * i, 3);
        to[4 * i + 3] = 0xFF;
    }
}

static inline __attribute__((always_inline)) void style_opaque(const lm_render_job *job,
                                                               uint8_t *restrict to,
                                                               const uint8_t *from, size_t count,
                                                               uint32_t type)
{
    const lm_render_style style = job->style;
    const size_t bands = job->bands;
    const size_t size = 3U + job->output.alpha;
    for (size_t i = 0; i < count; i++, to += size) {
        to[size - 1] = 0xFF;
        to[0] = lm_stretched(&style, lm_load(from, type, i * bands + style.bands[0]));
        to[1] = lm_stretched(&style, lm_load(from, type, i * bands + style.bands[1]));
        to[2] = lm_stretched(&style, lm_load(from, type, i * bands + style.bands[2]));
    }
}

static void convert(const lm_render_job *job, uint8_t *restrict to, lm_mosaic_place from,
                    size_t count)
{
    const size_t size = lm_layout_pixel_bytes(&job->output);
    for (uint32_t band = 0; band < job->output.bands; band++) {
        const uint32_t source = lm_source_band(job, band);
        for (size_t i = 0; i < count; i++) {
            lm_put_sample(job, to + i * size, band,
                          lm_cell_sample(job, from.cell, from.index + i, source));
        }
    }
}

static void put_run(const lm_render_job *job, uint8_t *to, lm_mosaic_place from, size_t count)
{
    if (!from.cell->pixels) {
        pad(job, to, count);
        return;
    }
    const bool alpha = from.cell->layout.alpha;
    const size_t size = lm_layout_pixel_bytes(&from.cell->layout);
    const uint8_t *pixels = from.cell->pixels + from.index * size;
    if (!job->style.enabled && alpha == job->output.alpha) {
        memcpy(to, pixels, count * size);
    } else if (!job->style.enabled && !alpha && size == 3) {
        add_alpha_to_rgb(to, pixels, count);
    } else if (job->style.enabled && !alpha && job->type == LM_SAMPLE_U8) {
        style_opaque(job, to, pixels, count, LM_SAMPLE_U8);
    } else if (job->style.enabled && !alpha && job->type == LM_SAMPLE_U16) {
        style_opaque(job, to, pixels, count, LM_SAMPLE_U16);
    } else {
        convert(job, to, from, count);
    }
}

/* How many pixels from `x` on can be made in one go. */
static uint32_t run_length(const lm_render_job *job, uint32_t x)
{
    if (job->filter == LM_FILTER_SHIFT || job->filter == LM_FILTER_AREA) {
        return job->x.shown - x;
    }
    const int32_t under = lm_pixel_under(&job->x, x);
    if (under != job->x.origin + (int32_t)x) {
        return 1;
    }
    return LM_MIN((uint32_t)(lm_cell_end(&job->x, under) - under + 1), job->x.shown - x);
}

static void render_row(const lm_resampler *resampler, uint32_t y, uint8_t *row)
{
    const lm_render_job *job = resampler->job;
    const size_t size = lm_layout_pixel_bytes(&job->output);
    const uint32_t shown = y < job->y.shown ? job->x.shown : 0;
    for (uint32_t x = 0; x < shown;) {
        const uint32_t count = run_length(job, x);
        if (lm_pixel_filter(job, x, y) == LM_FILTER_COPY) {
            const lm_mosaic_place from = lm_locate(
                job, resampler->cells, lm_pixel_under(&job->x, x), lm_pixel_under(&job->y, y));
            put_run(job, row + x * size, from, count);
        } else {
            const lm_render_cell resampled = lm_resample_row(resampler, x, y, count);
            put_run(job, row + x * size, (lm_mosaic_place){&resampled, 0}, count);
        }
        x += count;
    }
    pad(job, row + shown * size, job->output.width - shown);
}

size_t lm_render_scratch_bytes(const lm_render_job *job)
{
    return job->filter == LM_FILTER_COPY ? 0 : lm_resampler_scratch_bytes(job);
}

void lm_render(const lm_render_job *job, const lm_render_cell *cells, void *scratch,
               uint8_t *output)
{
    const lm_resampler resampler = job->filter == LM_FILTER_COPY
                                       ? (lm_resampler){.job = job, .cells = cells}
                                       : lm_resampler_start(job, cells, scratch);
    for (uint32_t y = 0; y < job->output.height; y++) {
        render_row(&resampler, y, output + y * lm_layout_pitch(&job->output));
    }
}
