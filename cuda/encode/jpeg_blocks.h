/* From pixels to quantised coefficients. Every rounding is libjpeg's, so that a file decodes to the
 * same pixels whichever backend made it. */
#ifndef LM_CUDA_ENCODE_JPEG_BLOCKS_H
#define LM_CUDA_ENCODE_JPEG_BLOCKS_H

#include "cuda/encode/jpeg.h"

#include <stdlib.h>

/* Samples first, then the coefficients in zigzag order. The odd number of words keeps the threads
 * of a warp in different banks. */
typedef union {
    uint32_t sample_words[33];
    uint16_t sample_pairs[32];
    int16_t coefficients[64];
} jpeg_block;

/* Four pixels in a row: a byte each, from the low end, of Y, Cb and Cr. */
typedef struct {
    uint32_t components[3];
} jpeg_quad;

typedef struct {
    uint32_t half, reciprocal;
} jpeg_divisor;

enum {
    DCT_FRACTION_BITS = 13,
    DCT_ROW_BITS = 2, /* kept between the passes */
    JPEG_RECIPROCAL_BITS = 20,
};

/* Where each coefficient comes in the zigzag order. */
LM_TABLE uint8_t jpeg_zigzag[64] = {0,  1,  5,  6,  14, 15, 27, 28, 2,  4,  7,  13, 16, 26, 29, 42,
                                    3,  8,  12, 17, 25, 30, 41, 43, 9,  11, 18, 24, 31, 40, 44, 53,
                                    10, 19, 23, 32, 39, 45, 52, 54, 20, 22, 33, 38, 46, 51, 55, 60,
                                    21, 34, 37, 47, 50, 56, 59, 61, 35, 36, 48, 49, 57, 58, 62, 63};

/* The pixels from column `x`, a multiple of four. The last column repeats past the edge. */
LM_INLINE void jpeg_load_rgb(const uint8_t *row, uint32_t x, uint32_t width, uint32_t rgb[12])
{
    if (x + 4 <= width && (uintptr_t)row % 4 == 0) {
        const uint32_t *words = (const uint32_t *)(row + 3 * x);
        LM_UNROLL
        for (uint32_t i = 0; i < 12; i++) {
            rgb[i] = words[i / 4] >> 8 * (i % 4) & 0xFF;
        }
    } else {
        LM_UNROLL
        for (uint32_t i = 0; i < 12; i++) {
            rgb[i] = row[3 * LM_MIN(x + i / 3, width - 1) + i % 3];
        }
    }
}

LM_INLINE jpeg_quad jpeg_load_quad(const uint8_t *pixels, uint32_t width, uint32_t x, uint32_t y)
{
    const uint32_t centre = (128 << 16) + 32767;
    uint32_t rgb[12];
    jpeg_load_rgb(pixels + 3 * y * width, x, width, rgb);
    jpeg_quad quad = {{0, 0, 0}};
    LM_UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
        quad.components[0] |= (19595 * r + 38470 * g + 7471 * b + 32768) >> 16 << 8 * i;
        quad.components[1] |= (centre - 11059 * r - 21709 * g + 32768 * b) >> 16 << 8 * i;
        quad.components[2] |= (centre + 32768 * r - 27439 * g - 5329 * b) >> 16 << 8 * i;
    }
    return quad;
}

/* Two means of 2x2 samples. Halves round down in even columns and up in odd ones. */
LM_INLINE uint16_t jpeg_downsample(uint32_t upper, uint32_t lower)
{
    const uint32_t even = 0x00FF00FF;
    const uint32_t sums =
        (upper & even) + (upper >> 8 & even) + (lower & even) + (lower >> 8 & even) + 0x00020001;
    return (uint16_t)((sums >> 2 & 0xFF) | (sums >> 18 << 8));
}

/* Eight values `step` apart, by the factorisation of Loeffler, Ligtenberg and Moschytz. The results
 * lose `shift` of their DCT_FRACTION_BITS. */
LM_INLINE void jpeg_dct(int32_t *values, uint32_t step, int32_t shift)
{
    int32_t sum[4], difference[4], out[8];
    LM_UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        sum[i] = values[i * step] + values[(7 - i) * step];
        difference[i] = values[i * step] - values[(7 - i) * step];
    }
    out[0] = (sum[0] + sum[3] + sum[1] + sum[2]) * (1 << DCT_FRACTION_BITS);
    out[4] = (sum[0] + sum[3] - sum[1] - sum[2]) * (1 << DCT_FRACTION_BITS);
    out[2] = (sum[0] - sum[3]) * 10703 + (sum[1] - sum[2]) * 4433;
    out[6] = (sum[0] - sum[3]) * 4433 - (sum[1] - sum[2]) * 10704;

    const int32_t even = difference[0] + difference[2], odd = difference[1] + difference[3];
    const int32_t from_even = even * 6437 + odd * 9633, from_odd = even * 9633 - odd * 6436;
    const int32_t outer = (difference[0] + difference[3]) * 7373;
    const int32_t inner = (difference[1] + difference[2]) * 20995;
    out[1] = difference[0] * 12299 - outer + from_even;
    out[3] = difference[1] * 25172 - inner + from_odd;
    out[5] = difference[2] * 16819 - inner + from_even;
    out[7] = difference[3] * 2446 - outer + from_odd;
    LM_UNROLL
    for (uint32_t i = 0; i < 8; i++) {
        values[i * step] = (out[i] + (1 << (shift - 1))) >> shift;
    }
}

/* The DCT leaves its results eight times too large. The reciprocal is exact below 4,096. */
LM_INLINE jpeg_divisor jpeg_make_divisor(uint32_t quantiser)
{
    const jpeg_divisor divisor = {4 * quantiser, lm_ceil_div(1 << JPEG_RECIPROCAL_BITS, quantiser)};
    return divisor;
}

LM_INLINE int32_t jpeg_quantise(int32_t value, jpeg_divisor divisor)
{
    const uint32_t rounded = ((uint32_t)abs(value) + divisor.half) / 8;
    const int32_t magnitude = (int32_t)(rounded * divisor.reciprocal >> JPEG_RECIPROCAL_BITS);
    return value < 0 ? -magnitude : magnitude;
}

/* Replaces samples by coefficients, and returns a bit for each that is not zero. */
LM_INLINE uint64_t jpeg_transform(jpeg_block *block, const jpeg_divisor divisors[64])
{
    int32_t values[64];
    LM_UNROLL
    for (uint32_t i = 0; i < 64; i++) {
        values[i] = (int32_t)(block->sample_words[i / 4] >> 8 * (i % 4) & 0xFF) - 128;
    }
    LM_UNROLL
    for (uint32_t row = 0; row < 8; row++) {
        jpeg_dct(values + 8 * row, 1, DCT_FRACTION_BITS - DCT_ROW_BITS);
    }
    uint64_t nonzero = 0;
    LM_UNROLL
    for (uint32_t column = 0; column < 8; column++) {
        jpeg_dct(values + column, 8, DCT_FRACTION_BITS + DCT_ROW_BITS);
        LM_UNROLL
        for (uint32_t i = column; i < 64; i += 8) {
            const uint32_t k = jpeg_zigzag[i];
            const int32_t coefficient = jpeg_quantise(values[i], divisors[k]);
            block->coefficients[k] = (int16_t)coefficient;
            nonzero |= (uint64_t)(coefficient != 0) << k;
        }
    }
    return nonzero;
}

#endif
