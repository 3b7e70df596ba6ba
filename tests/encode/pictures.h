/* Pictures to encode, and outside decoders to read the files back. */
#ifndef LM_TESTS_ENCODE_PICTURES_H
#define LM_TESTS_ENCODE_PICTURES_H

#include "render/encode/encoding.h"
#include "tests/support/support.h"

typedef enum {
    PAINT_FLAT,
    PAINT_WHITE,
    PAINT_NOISE,
    PAINT_EXTREMES, /* noise of 0 and 255 only: the most energy that a block can have */
    PAINT_CHECKERS, /* the largest coefficients, after long runs of zeros */
    PAINT_WAVES,
    PAINT_RUNS,   /* flat stretches of every length */
    PAINT_SKEWED, /* a few differences are frequent and many are rare */
    PAINT_COUNT,
} test_paint;

typedef struct {
    lm_layout layout;
    lm_encoding encoding;
    uint8_t *pixels;
    uint8_t *file; /* once encoded */
    size_t size;
} test_picture;

/* In place of a JPEG quality. */
enum {
    AS_PNG = 0,
    AS_PNG_WITH_ALPHA = 101
};

test_picture picture_paint(uint32_t width, uint32_t height, uint32_t quality, test_paint paint,
                           test_random *random);

/* Any paint and format, and at most `largest` pixels a side. */
test_picture picture_at_random(uint32_t largest, test_random *random);

void pictures_free(test_picture *pictures, size_t count);

/* Keeps a copy of the file. */
void picture_keep_file(test_picture *picture, const uint8_t *file, size_t size);

void picture_encode_on_cpu(test_picture *picture);

/* The file's pixels by libjpeg or libspng, which the caller frees. Any warning fails the test. */
uint8_t *picture_decode(const test_picture *picture);

/* A PNG must decode to the pixels, and a JPEG to just what libjpeg's own file decodes to, at
 * nearly its size. */
void picture_check_file(const test_picture *picture);

#endif
