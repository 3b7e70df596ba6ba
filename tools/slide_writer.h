/* Writes Aperio-like JPEG 2000 slides, with OpenJPEG and libtiff, for samples and tests. */
#ifndef LM_TOOLS_SLIDE_WRITER_H
#define LM_TOOLS_SLIDE_WRITER_H

#include "base/error.h"

enum {
    SLIDE_YCBCR = 33003, /* 4:2:2 YCbCr with no component transform */
    SLIDE_RGB = 33005,   /* 4:4:4 with the component transform */
    SLIDE_MAX_FACTORS = 15,
};

typedef void slide_painter(const void *context, uint32_t level, uint32_t x, uint32_t y,
                           uint8_t rgb[3]);

typedef enum {
    SLIDE_MISSING,    /* a byte count of 0 */
    SLIDE_GARBAGE,    /* bytes that are no codestream */
    SLIDE_TRUNCATED,  /* the codestream ends inside its main header */
    SLIDE_INVERTED,   /* a valid codestream of the wrong pixels */
    SLIDE_BAD_OFFSET, /* the tile lies beyond the end of the file */
} slide_fault_kind;

typedef struct {
    slide_fault_kind kind;
    uint32_t level, column, row;
} slide_fault;

/* Only the size is required: 0 or NULL gives the default. */
typedef struct {
    uint32_t width, height;
    uint32_t tile_size;   /* a multiple of 16; 256 */
    uint32_t compression; /* SLIDE_RGB */
    /* 5/3 and every bit; with SLIDE_RGB the pixels come back exactly. Otherwise 9/7. */
    bool lossless;
    uint32_t ratio;       /* of lossy tiles to raw ones; by default nothing is cut off */
    uint32_t resolutions; /* decompositions plus one; 6, or as many as a small tile has */
    /* The reduced levels against level 0, rising, up to the first 0. Sizes are rounded down. */
    uint32_t factors[SLIDE_MAX_FACTORS];
    bool bigtiff, big_endian;
    bool thumbnail, label;
    const char *description; /* Aperio's, with AppMag 20 and MPP 0.5 */
    const slide_fault *faults;
    size_t fault_count;
    slide_painter *paint; /* slide_pattern */
    const void *context;
    bool paint_levels; /* reduced levels are painted too, instead of being means of level 0 */
    uint32_t threads;  /* 1; with more, `paint` is called from all of them */
} slide_options;

/* Gradients, waves and a little noise: no two tiles are alike. `context` is NULL or points to a
 * uint32_t seed. */
slide_painter slide_pattern;

/* Holds all of level 0 in memory. */
bool slide_write(const char *path, const slide_options *options, lm_error *error);

#endif
