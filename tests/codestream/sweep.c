/* Streams that OpenJPEG writes, over seeded random sizes and options. */
#include "tests/codestream/compare.h"

#include <stdlib.h>

enum {
    SWEEP_CASES = 300,
};

static uint32_t nearest_sample(uint32_t pixel, uint32_t origin, uint32_t step, uint32_t count)
{
    const int32_t sample = (int32_t)((origin + pixel) / step) - (int32_t)lm_ceil_div(origin, step);
    return (uint32_t)lm_clamp(sample, 0, (int32_t)count - 1);
}

static bool replicates(const test_picture *picture, const lm_j2k_info *info, uint32_t c,
                       const test_picture *plane)
{
    for (uint32_t y = 0; y < picture->layout.height; y++) {
        const uint32_t v =
            nearest_sample(y, info->y0, info->components[c].dy, plane->layout.height);
        for (uint32_t x = 0; x < picture->layout.width; x++) {
            const uint32_t u =
                nearest_sample(x, info->x0, info->components[c].dx, plane->layout.width);
            if (test_sample(picture, x, y, c) != test_sample(plane, u, v, 0)) {
                return false;
            }
        }
    }
    return true;
}

static void expect_picture_of_components(test_stream *stream, const char *what)
{
    const lm_j2k_window whole = test_whole_picture(stream->info, 0);
    const test_picture picture = test_must_decode(stream, &whole, what);
    for (uint32_t c = 0; c < stream->info->component_count; c++) {
        const lm_j2k_window window = test_whole_component(stream->info, c, 0);
        const test_picture plane = test_must_decode(stream, &window, what);
        ck_assert_msg(replicates(&picture, stream->info, c, &plane), "band %u differs: %s", c,
                      what);
        free(plane.pixels);
    }
    free(picture.pixels);
}

/* OpenJPEG refuses a reduction that leaves a component no samples. */
static bool has_samples(const lm_j2k_info *info, uint32_t reduction)
{
    for (uint32_t c = 0; c < info->component_count; c++) {
        const lm_j2k_window window = test_whole_component(info, c, reduction);
        if (window.width == 0 || window.height == 0) {
            return false;
        }
    }
    return true;
}

static void check_stream(const test_j2k_options *options, const uint8_t *bytes, size_t size,
                         test_random *random)
{
    const char *what = test_j2k_options_text(options);
    test_stream stream;
    test_must_open(&stream, bytes, size, what);
    ck_assert_uint_eq(stream.info->reductions, options->levels);
    ck_assert(stream.info->reversible == options->reversible && stream.info->mct == options->mct);
    for (uint32_t reduction = options->levels + 1; reduction-- > 0;) {
        if (has_samples(stream.info, reduction)) {
            test_expect_openjpeg(&stream, reduction, options->reversible ? 0 : 1, what);
        }
        test_expect_consistency(&stream, reduction, random, what);
    }
    expect_picture_of_components(&stream, what);
    test_stream_close(&stream);
}

START_TEST(random_streams_match_openjpeg)
{
    test_random random = {(uint64_t)_i};
    test_j2k_options options;
    size_t size;
    uint8_t *bytes = test_j2k_random_stream(&random, 100, &options, &size);
    check_stream(&options, bytes, size, &random);
    free(bytes);
}
END_TEST

/* Sides of one to three samples, at even and odd positions. */
START_TEST(tiny_images_match_openjpeg)
{
    test_random random = {(uint64_t)_i};
    test_j2k_options options = test_j2k_defaults(1 + _i % 3, 1 + _i / 3 % 3, 1);
    options.x0 = _i / 9 % 2 * 7;
    options.y0 = _i / 18 % 2 * 5;
    options.reversible = _i / 36;
    options.tile_width = options.tile_height = 16;
    /* OpenJPEG's 9/7 encoder aborts on some signals of two samples below the first level. */
    options.levels = options.reversible ? (uint32_t)_i % 4 : 1;
    size_t size = 0;
    uint8_t *bytes = test_j2k_generate(&options, (uint64_t)_i, &size);
    check_stream(&options, bytes, size, &random);
    free(bytes);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("codestream sweep");
    TCase *cases = tcase_create("sweep");
    tcase_add_loop_test(cases, random_streams_match_openjpeg, 0, SWEEP_CASES);
    tcase_add_loop_test(cases, tiny_images_match_openjpeg, 0, 72);
    suite_add_tcase(suite, cases);
    return test_run(suite);
}
