/* The device's files for real tissue. With --bench, the time that they take instead. */
#include "tests/encode/batch.h"
#include "tests/support/openjpeg.h"

#include <spng.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiffio.h>

enum {
    SIDE = 256,
    SAMPLES = ON_GPU ? 64 : 4,
    APERIO_YCBCR = 33003,
    LARGEST_BATCH = 512,
};

static const char *const slides[] = {"slides/tcga-cr-7395-01a-01-ts1.svs",
                                     "slides/aperio-at2-33003-1065626.svs"};

static test_picture blank_tile(uint32_t quality)
{
    return picture_paint(SIDE, SIDE, quality, PAINT_WHITE, NULL);
}

static void copy_planes(const test_planes *planes, bool ycbcr, uint8_t *pixels)
{
    static const double from_chroma[3][2] = {{0, 1.402}, {-0.344136, -0.714136}, {1.772, 0}};
    for (uint32_t i = 0; i < SIDE * SIDE; i++) {
        int32_t stored[3];
        for (uint32_t c = 0; c < 3; c++) {
            const test_component *plane = &planes->components[c];
            stored[c] = plane->samples[i / SIDE / plane->dy * plane->width + i % SIDE / plane->dx];
        }
        for (uint32_t c = 0; c < 3; c++) {
            const double converted = stored[0] + from_chroma[c][0] * (stored[1] - 128) +
                                     from_chroma[c][1] * (stored[2] - 128);
            pixels[3 * i + c] =
                (uint8_t)lm_clamp(ycbcr ? (int32_t)(converted + 0.5) : stored[c], 0, 255);
        }
    }
}

/* The corner of the largest stored tile in each of SAMPLES equal parts of the slide. */
static test_picture slide_tile(const char *name, uint32_t sample, uint32_t quality)
{
    TIFF *tiff = TIFFOpen(test_corpus_path(name), "r");
    ck_assert_ptr_nonnull(tiff);
    const uint32_t tiles = TIFFNumberOfTiles(tiff);
    uint32_t best = sample * tiles / SAMPLES;
    for (uint32_t i = best; i < (sample + 1) * tiles / SAMPLES; i++) {
        best = TIFFGetStrileByteCount(tiff, i) > TIFFGetStrileByteCount(tiff, best) ? i : best;
    }
    const tmsize_t size = (tmsize_t)TIFFGetStrileByteCount(tiff, best);
    uint8_t *bytes = malloc((size_t)size);
    uint16_t compression = 0;
    test_planes planes;
    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    ck_assert(bytes && TIFFReadRawTile(tiff, best, bytes, size) == size);
    ck_assert(test_j2k_reference(bytes, (size_t)size, 0, &planes));
    test_picture tile = blank_tile(quality);
    copy_planes(&planes, compression == APERIO_YCBCR, tile.pixels);
    test_planes_free(&planes);
    free(bytes);
    TIFFClose(tiff);
    return tile;
}

/* libspng's defaults are libpng's: zlib at level 6, and a filter chosen for each row. */
static size_t default_png_size(const test_picture *picture)
{
    struct spng_ihdr header = {.width = picture->layout.width,
                               .height = picture->layout.height,
                               .bit_depth = 8,
                               .color_type = SPNG_COLOR_TYPE_TRUECOLOR};
    spng_ctx *codec = spng_ctx_new(SPNG_CTX_ENCODER);
    spng_set_option(codec, SPNG_ENCODE_TO_BUFFER, 1);
    spng_set_ihdr(codec, &header);
    int status = spng_encode_image(codec, picture->pixels, lm_layout_bytes(&picture->layout),
                                   SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
    ck_assert_int_eq(status, 0);
    size_t size = 0;
    free(spng_get_png_buffer(codec, &size, &status));
    spng_ctx_free(codec);
    return size;
}

static void check_tissue(test_picture *pictures, size_t count)
{
    batch_encode(pictures, count);
    for (size_t i = 0; i < count; i++) {
        picture_check_file(&pictures[i]);
        /* Blank glass has a test of its own. */
        if (pictures[i].encoding.format == LM_FORMAT_PNG && pictures[i].size > 1000) {
            ck_assert_uint_le(pictures[i].size, default_png_size(&pictures[i]) * 115 / 100);
        }
    }
    pictures_free(pictures, count);
}

static const uint32_t qualities[] = {AS_PNG, LM_DEFAULT_QUALITY, 95};

START_TEST(slide_tiles)
{
    test_picture pictures[SAMPLES * LM_COUNT(qualities)];
    for (uint32_t i = 0; i < LM_COUNT(pictures); i++) {
        pictures[i] = slide_tile(slides[_i], i % SAMPLES, qualities[i / SAMPLES]);
    }
    check_tissue(pictures, LM_COUNT(pictures));
}
END_TEST

START_TEST(tissue_stored_without_loss)
{
    size_t size;
    uint8_t *file = test_read_file(test_corpus_path("pixels/he-breast-example1-1024.png"), &size);
    test_picture picture = picture_paint(1024, 1024, qualities[_i], PAINT_WHITE, NULL);
    spng_ctx *codec = spng_ctx_new(0);
    spng_set_png_buffer(codec, file, size);
    ck_assert_int_eq(spng_decode_image(codec, picture.pixels, lm_layout_bytes(&picture.layout),
                                       SPNG_FMT_RGB8, 0),
                     0);
    spng_ctx_free(codec);
    free(file);
    picture.layout.height = ON_GPU ? 1024 : 128;
    check_tissue(&picture, 1);
}
END_TEST

START_TEST(benchmark)
{
    static const size_t counts[] = {1, 32, LARGEST_BATCH};
    static test_picture pictures[LARGEST_BATCH];
    for (uint32_t i = 0; i < LARGEST_BATCH; i++) {
        pictures[i] = i < SAMPLES
                          ? slide_tile(slides[0], (i + SAMPLES / 2) % SAMPLES, qualities[_i])
                          : blank_tile(qualities[_i]);
        memmove(pictures[i].pixels, pictures[i % SAMPLES].pixels,
                lm_layout_bytes(&pictures[i].layout));
    }
    for (size_t i = 0; i < LM_COUNT(counts); i++) {
        double best = 1;
        for (uint32_t round = 0; round < 5; round++) {
            const double seconds = batch_encode(pictures, counts[i]).seconds;
            best = LM_MIN(best, seconds);
        }
        picture_check_file(&pictures[counts[i] - 1]);
        printf("%-4s quality %2u, batch of %3zu: %7.2f us a tile\n",
               qualities[_i] == AS_PNG ? "PNG" : "JPEG", qualities[_i], counts[i],
               best * 1e6 / (double)counts[i]);
    }
    pictures_free(pictures, LARGEST_BATCH);
}
END_TEST

int main(int argc, char **argv)
{
    test_need_corpus();
    batch_need_device();
    TIFFSetWarningHandler(NULL);
    Suite *suite = suite_create("encoding tissue");
    TCase *tests = tcase_create("all");
    if (argc > 1 && strcmp(argv[1], "--bench") == 0) {
        tcase_add_loop_test(tests, benchmark, 0, LM_COUNT(qualities));
    } else {
        tcase_add_loop_test(tests, slide_tiles, 0, LM_COUNT(slides));
        tcase_add_loop_test(tests, tissue_stored_without_loss, 0, LM_COUNT(qualities));
    }
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
