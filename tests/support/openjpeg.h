/* OpenJPEG as the tests' encoder and reference decoder. Needs neither libcheck nor our decoder. */
#ifndef LM_TESTS_SUPPORT_OPENJPEG_H
#define LM_TESTS_SUPPORT_OPENJPEG_H

#include "tests/support/support.h"

enum {
    TEST_MAX_COMPONENTS = 8,
    TEST_MAX_LAYERS = 16,
};

typedef struct {
    uint32_t width, height;
    uint32_t dx, dy;
    uint32_t precision;
    bool is_signed;
    int32_t *samples; /* row by row */
} test_component;

typedef struct {
    uint32_t component_count;
    test_component components[TEST_MAX_COMPONENTS];
} test_planes;

/* Start from test_j2k_defaults(). */
typedef struct {
    uint32_t width, height;
    uint32_t x0, y0; /* the image's offset on the reference grid */
    uint32_t components, precision;
    bool is_signed;
    uint32_t chroma_dx, chroma_dy; /* subsampling of components 1 and 2 */
    bool reversible, mct;
    uint32_t levels;
    uint32_t block_width, block_height;
    uint32_t style; /* LM_STYLE_ bits, HT aside */
    uint32_t layers;
    /* The compression ratio with all layers; each earlier layer doubles it. 0 keeps every pass. */
    float ratio;
    uint32_t order;                           /* 0 to 4: LRCP, RLCP, RPCL, PCRL, CPRL */
    uint32_t precinct_width, precinct_height; /* at every resolution; 0 for none */
    uint32_t tile_width, tile_height;         /* 0 for one tile */
    uint32_t tile_x0, tile_y0;
    char tile_parts;    /* 'R', 'L' or 'C' starts a part at each resolution, layer or component */
    uint32_t roi_shift; /* of all of component 0 */
    bool plt, tlm, sop, eph;
    bool jp2;
    bool sycc; /* what the JP2 colour box says; the samples are not converted */
} test_j2k_options;

/* 8-bit unsigned, lossless, 64x64 blocks, one layer, LRCP, one tile, a bare codestream; the colour
 * transform with three or more components; five levels, or as many as the size allows. */
test_j2k_options test_j2k_defaults(uint32_t width, uint32_t height, uint32_t components);

/* A mix of all options, on an image of at most `largest` pixels a side. OpenJPEG refuses a few: its
 * buffer is too small for a stream that is much larger than its pixels. */
test_j2k_options test_j2k_random_options(test_random *random, uint32_t largest);

/* Changes options on which OpenJPEG 2.5.0 would crash. Random options have had this done. */
void test_j2k_make_safe(test_j2k_options *options);

/* The options in words, for a failure message; valid until the thread's next call. */
const char *test_j2k_options_text(const test_j2k_options *options);

/* An image of the options' shape, with ramps, edges, flat areas and noise. */
test_planes test_planes_generate(const test_j2k_options *options, uint64_t seed);

/* The same from width x height interleaved 8-bit pixels. Subsampling picks, and does not filter. */
test_planes test_planes_from_pixels(const test_j2k_options *options, const uint8_t *pixels);

void test_planes_free(test_planes *planes);

/* Returns a stream that the caller frees, or NULL if OpenJPEG refuses the options. */
uint8_t *test_j2k_encode(const test_j2k_options *options, const test_planes *planes, size_t *size);

/* Encodes test_planes_generate(options, seed). */
uint8_t *test_j2k_generate(const test_j2k_options *options, uint64_t seed, size_t *size);

/* Draws random options until OpenJPEG accepts them. */
uint8_t *test_j2k_random_stream(test_random *random, uint32_t largest, test_j2k_options *options,
                                size_t *size);

/* Decodes a codestream or JP2 file to the codestream's components, each at its own size, with no
 * palette, channel order or YCbCr conversion applied. */
bool test_j2k_reference(const uint8_t *bytes, size_t size, uint32_t reduction, test_planes *planes);

#endif
