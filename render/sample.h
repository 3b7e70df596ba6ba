/* One sample's way from a cell to the output: load, round, style, flatten, store. */
#ifndef LM_RENDER_SAMPLE_H
#define LM_RENDER_SAMPLE_H

#include "render/job.h"

enum {
    LM_SUM_BITS = 2 * LM_WEIGHT_BITS
};

/* Weighted sums over a pixel's taps: of alpha, and of alpha times the sample's height above black.
 * Where the job is not translucent, alpha counts as 1. */
typedef struct {
    int64_t value, alpha;
} lm_sums;

typedef struct {
    int32_t value, alpha;
} lm_sample;

LM_INLINE int32_t lm_opaque(uint32_t type)
{
    return lm_sample_bytes(type) == 1 ? 0xFF : 0xFFFF;
}

LM_INLINE int32_t lm_load_unsigned(const uint8_t *pixel, uint32_t type, size_t band)
{
    return lm_sample_bytes(type) == 1 ? pixel[band] : ((const uint16_t *)pixel)[band];
}

LM_INLINE int32_t lm_load(const uint8_t *pixel, uint32_t type, size_t band)
{
    const int32_t sign = type == LM_SAMPLE_I8 ? 0x80 : type == LM_SAMPLE_I16 ? 0x8000 : 0;
    return (lm_load_unsigned(pixel, type, band) ^ sign) - sign;
}

LM_INLINE int32_t lm_load_alpha(const uint8_t *pixel, const lm_layout *layout)
{
    return layout->alpha ? lm_load_unsigned(pixel, layout->type, layout->bands)
                         : lm_opaque(layout->type);
}

LM_INLINE void lm_store(uint8_t *pixel, uint32_t type, size_t band, int32_t value)
{
    if (lm_sample_bytes(type) == 1) {
        pixel[band] = (uint8_t)value;
    } else {
        ((uint16_t *)pixel)[band] = (uint16_t)value;
    }
}

LM_INLINE lm_sample lm_transparent(const lm_render_job *job)
{
    const lm_sample sample = {job->white, 0};
    return sample;
}

/* `index` counts the cell's pixels row by row. */
LM_INLINE lm_sample lm_cell_sample(const lm_render_job *job, const lm_render_cell *cell,
                                   size_t index, uint32_t band)
{
    if (!cell->pixels) {
        return lm_transparent(job);
    }
    const uint8_t *pixel = cell->pixels + index * lm_layout_pixel_bytes(&cell->layout);
    const lm_sample sample = {lm_load(pixel, job->type, band), lm_load_alpha(pixel, &cell->layout)};
    return sample;
}

LM_INLINE void lm_add_sample(const lm_render_job *job, lm_sums *sums, lm_sample sample,
                             int32_t weight)
{
    const int64_t alpha = (int64_t)weight * (job->translucent ? sample.alpha : 1);
    sums->value += alpha * (sample.value - job->black);
    sums->alpha += alpha;
}

/* Halves go to the even side, or a long chain of halvings would brighten. */
LM_INLINE int64_t lm_round_sum(int64_t sum)
{
    return (sum + (1 << (LM_SUM_BITS - 1)) - 1 + ((sum >> LM_SUM_BITS) & 1)) >> LM_SUM_BITS;
}

LM_INLINE uint8_t lm_round_byte(int32_t sum)
{
    const int32_t rounded =
        (sum + (1 << (LM_SUM_BITS - 1)) - 1 + ((sum >> LM_SUM_BITS) & 1)) >> LM_SUM_BITS;
    return (uint8_t)lm_clamp(rounded, 0, 0xFF);
}

/* It rounds as lm_round_sum does, so opaque pixels are the same in a translucent job. */
LM_INLINE int64_t lm_divide_sums(lm_sums sums)
{
    const int64_t quotient = sums.value / sums.alpha;
    return quotient + (2 * (sums.value - quotient * sums.alpha) + (quotient & 1) > sums.alpha);
}

LM_INLINE lm_sample lm_sample_of_sums(const lm_render_job *job, lm_sums sums)
{
    const int32_t opaque = lm_opaque(job->type);
    const int64_t alpha = job->translucent ? lm_round_sum(sums.alpha) : opaque;
    if (alpha <= 0) {
        return lm_transparent(job);
    }
    const int64_t value = job->translucent ? lm_divide_sums(sums) : lm_round_sum(sums.value);
    const int64_t range = job->white - job->black;
    const lm_sample sample = {job->black + (int32_t)LM_MIN(LM_MAX(value, 0), range),
                              (int32_t)LM_MIN(alpha, opaque)};
    return sample;
}

/* The cells' band that output band `band` shows. */
LM_INLINE uint32_t lm_source_band(const lm_render_job *job, uint32_t band)
{
    return job->style.enabled ? job->style.bands[band] : band;
}

LM_INLINE uint8_t lm_stretched(const lm_render_style *style, int32_t value)
{
    const uint32_t height = (uint32_t)lm_clamp(value - style->low, 0, style->range);
    return (uint8_t)((height * style->gain + (1U << (LM_GAIN_BITS - 1))) >> LM_GAIN_BITS);
}

LM_INLINE lm_sample lm_styled(const lm_render_job *job, lm_sample sample)
{
    sample.value = lm_stretched(&job->style, sample.value);
    if (lm_sample_bytes(job->type) == 2) {
        sample.alpha = (sample.alpha + 128) / 257;
    }
    return sample;
}

LM_INLINE int32_t lm_flattened(lm_sample sample, int32_t white, uint32_t type)
{
    const uint32_t depth = (uint32_t)LM_MAX(white - sample.value, 0) * (uint32_t)sample.alpha;
    return white - (int32_t)(lm_sample_bytes(type) == 1 ? (depth + 0x7F) / 0xFF
                                                        : (depth + 0x7FFF) / 0xFFFF);
}

/* Writes one band of an output pixel, and its alpha. */
LM_INLINE void lm_put_sample(const lm_render_job *job, uint8_t *pixel, uint32_t band,
                             lm_sample sample)
{
    const uint32_t type = job->output.type;
    if (job->style.enabled) {
        sample = lm_styled(job, sample);
    }
    if (job->output.alpha) {
        lm_store(pixel, type, job->output.bands, sample.alpha);
    } else if (sample.alpha != lm_opaque(type)) {
        sample.value = lm_flattened(sample, job->style.enabled ? 0xFF : job->white, type);
    }
    lm_store(pixel, type, band, sample.value);
}

#endif
