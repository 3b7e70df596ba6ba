/* Zooms of generated slides and codestreams, through the real decoder. */
#include "tests/support/openjpeg.h"
#include "tests/support/slide.h"
#include "tests/view/cook.h"

#include <math.h>
#include <stdlib.h>

static test_folder folder;

static void create_folder(void)
{
    folder = test_folder_create((size_t)256 << 20);
}

static void destroy_folder(void)
{
    test_folder_destroy(&folder);
}

static void paint_waves(const void *context, uint32_t level, uint32_t x, uint32_t y, uint8_t rgb[3])
{
    (void)context;
    (void)level;
    memset(rgb, (int)lround(128 + 60 * sin(x / 37.0) + 60 * sin(y / 29.0)), 3);
}

/* Left where the wavelet puts them, the samples would be 0.25 to 0.47 pixels off. */
static void assert_zooms_are_aligned(const lm_image *image)
{
    const test_picture full = test_view(image, test_whole_zoom(image, 0));
    for (int32_t shrink = 1; shrink <= 4; shrink++) {
        const test_picture zoom = test_view(image, test_whole_zoom(image, shrink));
        const test_difference difference = test_compare(&zoom, &full, 1U << shrink, 240 >> shrink);
        ck_assert_msg(difference.shift < 0.05 && difference.inside < 2, "shrink %d: %f px, by %f",
                      shrink, difference.shift, difference.inside);
        free(zoom.pixels);
    }
    free(full.pixels);
}

START_TEST(a_slide_is_aligned_at_every_zoom)
{
    test_write_slide(&folder, "a.svs",
                     &(slide_options){.width = 741,
                                      .height = 503,
                                      .tile_size = 240,
                                      .compression = _i ? SLIDE_YCBCR : SLIDE_RGB,
                                      .factors = {_i ? 3 : 0},
                                      .paint = paint_waves});
    const lm_image *image = test_open_image(&folder, "a.svs");
    assert_zooms_are_aligned(image);
    lm_image_release(image);
}
END_TEST

static const lm_image *open_stream(const test_j2k_options *options, const test_planes *planes)
{
    size_t size = 0;
    uint8_t *bytes = test_j2k_encode(options, planes, &size);
    ck_assert_ptr_nonnull(bytes);
    test_write_bytes(&folder, "a.j2k", bytes, size);
    free(bytes);
    return test_open_image(&folder, "a.j2k");
}

START_TEST(a_codestream_is_aligned_at_every_zoom)
{
    test_j2k_options options = test_j2k_defaults(1131, 403, 3);
    options.levels = 3;
    options.x0 = _i ? 3 : 0;
    options.y0 = _i ? 9 : 0;
    uint8_t *pixels = malloc((size_t)options.width * options.height * 3);
    ck_assert_ptr_nonnull(pixels);
    for (uint32_t i = 0; i < options.width * options.height; i++) {
        paint_waves(NULL, 0, i % options.width, i / options.width, pixels + 3 * i);
    }
    test_planes planes = test_planes_from_pixels(&options, pixels);
    const lm_image *image = open_stream(&options, &planes);
    assert_zooms_are_aligned(image);
    lm_image_release(image);
    test_planes_free(&planes);
    free(pixels);
}
END_TEST

START_TEST(components_are_the_stored_samples)
{
    test_j2k_options options = test_j2k_defaults(1100, 41, 4);
    options.precision = 12;
    options.is_signed = true;
    options.mct = false;
    options.chroma_dx = 2;
    test_planes planes = test_planes_generate(&options, 1);
    const lm_image *image = open_stream(&options, &planes);
    for (uint32_t index = 0; index < planes.component_count; index++) {
        const test_component *stored = &planes.components[index];
        const lm_view view = {.x = 5,
                              .width = stored->width - 5,
                              .height = stored->height,
                              .component = (uint16_t)index,
                              .kind = LM_VIEW_COMPONENT};
        const test_picture picture = test_view(image, view);
        size_t wrong = 0;
        for (uint32_t y = 0; y < view.height; y++) {
            for (uint32_t x = 0; x < view.width; x++) {
                wrong +=
                    test_sample(&picture, x, y, 0) != stored->samples[y * stored->width + x + 5];
            }
        }
        ck_assert_uint_eq(wrong, 0);
        free(picture.pixels);
    }
    lm_image_release(image);
    test_planes_free(&planes);
}
END_TEST

START_TEST(a_missing_tile_is_redrawn_like_the_stored_one)
{
    const slide_fault fault = {SLIDE_MISSING, .level = 1, .column = 1, .row = 0};
    slide_options options = {
        .width = 403, .height = 301, .tile_size = 64, .lossless = true, .factors = {4}};
    test_write_slide(&folder, "whole.svs", &options);
    options.faults = &fault;
    options.fault_count = 1;
    test_write_slide(&folder, "gap.svs", &options);
    const lm_image *images[] = {test_open_image(&folder, "whole.svs"),
                                test_open_image(&folder, "gap.svs")};
    for (int32_t shrink = 2; shrink <= 3; shrink++) {
        const test_picture whole = test_view(images[0], test_whole_zoom(images[0], shrink));
        const test_picture gap = test_view(images[1], test_whole_zoom(images[1], shrink));
        ck_assert_int_eq(gap.format, LM_FORMAT_JPEG);
        int worst = 0;
        for (size_t i = 0; i < lm_layout_bytes(&gap.layout); i++) {
            worst = LM_MAX(worst, abs(gap.pixels[i] - whole.pixels[i]));
        }
        ck_assert_int_le(worst, 1);
        free(whole.pixels);
        free(gap.pixels);
    }
    lm_image_release(images[0]);
    lm_image_release(images[1]);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("files");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, create_folder, destroy_folder);
    tcase_add_loop_test(tests, a_slide_is_aligned_at_every_zoom, 0, 2);
    tcase_add_loop_test(tests, a_codestream_is_aligned_at_every_zoom, 0, 2);
    tcase_add_test(tests, components_are_the_stored_samples);
    tcase_add_test(tests, a_missing_tile_is_redrawn_like_the_stored_one);
    Suite *suite = suite_create("view");
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
