#include "render/render.h"

#include "base/cpu.h"
#include "render/sample.h"
#include "tests/render/random_job.h"

#include <math.h>
#include <stdlib.h>

static uint8_t *render(const test_job *test)
{
    uint8_t *pixels = malloc(lm_layout_bytes(&test->job.output));
    void *scratch = NULL;
    ck_assert(pixels && posix_memalign(&scratch, 32, lm_render_scratch_bytes(&test->job)) == 0);
    memset(pixels, 0xA5, lm_layout_bytes(&test->job.output));
    lm_render(&test->job, test->cells, scratch, pixels);
    free(scratch);
    return pixels;
}

/* Copies one row of pixels that are a cell of their own. */
static test_job row_job(const void *pixels, lm_layout layout, uint32_t precision)
{
    test_job test = {.job = {.columns = 1, .rows = 1, .translucent = layout.alpha},
                     .cells = {{pixels, layout}}};
    lm_render_set_samples(&test.job, &layout, precision);
    test.job.output = layout;
    test.job.x = (lm_render_axis){.last = (int32_t)layout.width - 1, .shown = layout.width};
    test.job.y = (lm_render_axis){.shown = 1};
    lm_render_set_cell_size(&test.job.x, layout.width);
    lm_render_set_cell_size(&test.job.y, 1);
    return test;
}

/* The first three bands, or the first as grey. */
static void show_full_range(lm_render_job *job)
{
    const bool colour = job->bands >= 3;
    lm_render_style style = {.paint = colour ? LM_PAINT_RGB : LM_PAINT_LEVEL,
                             .channel_count = colour ? 3 : 1};
    for (uint32_t i = 0; i < style.channel_count; i++) {
        style.channels[i] = lm_render_make_channel(i, (float)job->black, (float)job->white);
    }
    lm_render_set_style(job, &style);
}

static void halve(test_job *test)
{
    test->job.filter = LM_FILTER_AREA;
    test->job.x.step = 2U << LM_POSITION_BITS;
    lm_render_set_span(&test->job.x, 2U << LM_SPAN_BITS);
    lm_render_set_span(&test->job.y, 1U << LM_SPAN_BITS);
    test->job.output.width = test->job.x.shown = test->job.x.shown / 2;
}

static void assert_renders(const test_job *test, const uint8_t *expected, size_t size)
{
    ck_assert_uint_eq(lm_layout_bytes(&test->job.output), size);
    uint8_t *pixels = render(test);
    ck_assert_mem_eq(pixels, expected, size);
    free(pixels);
}

START_TEST(rows_equal_the_reference)
{
    lm_cpu_allow_vectors(_i);
    for (uint64_t seed = 0; seed < 1500; seed++) {
        test_random random = {2 * seed + (uint64_t)_i};
        test_job test = test_random_job(&random);
        uint8_t *expected = test_job_reference(&test);
        uint8_t *pixels = render(&test);
        ck_assert_msg(memcmp(pixels, expected, lm_layout_bytes(&test.job.output)) == 0,
                      "seed %d, filter %d", (int)seed, test.job.filter);
        free(pixels);
        free(expected);
        test_job_free(&test);
    }
}
END_TEST

START_TEST(opaque_pixels_are_the_same_in_a_translucent_job)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        test_random random = {seed};
        test_job test = test_random_job(&random);
        uint8_t *expected = render(&test);
        test.job.translucent = 1;
        assert_renders(&test, expected, lm_layout_bytes(&test.job.output));
        free(expected);
        test_job_free(&test);
    }
}
END_TEST

START_TEST(the_default_style_stretches_every_precision)
{
    const uint32_t precision = (uint32_t)_i / 2 + 1;
    const lm_layout layout = {.width = 1U << precision,
                              .height = 1,
                              .bands = 1,
                              .type = (uint8_t)((precision > 8 ? LM_SAMPLE_U16 : 0) + _i % 2)};
    uint8_t *samples = malloc(lm_layout_bytes(&layout));
    ck_assert_ptr_nonnull(samples);
    for (uint32_t i = 0; i < layout.width; i++) {
        lm_store(samples, layout.type, i, (int32_t)(i - (_i % 2 ? layout.width / 2 : 0)));
    }
    test_job test = row_job(samples, layout, precision);
    show_full_range(&test.job);
    uint8_t *pixels = render(&test);
    double worst = 0;
    for (size_t i = 0; i < 3 * (size_t)layout.width; i++) {
        const size_t value = i / 3;
        worst = fmax(worst, fabs(pixels[i] - 255.0 * (double)value / (layout.width - 1)));
    }
    ck_assert_double_le(worst, 0.505);
    free(pixels);
    free(samples);
}
END_TEST

START_TEST(many_bands_show_the_first_three)
{
    const uint16_t samples[] = {0, 257 * 20, 257 * 200, 999, 999, 257 * 51};
    test_job test = row_job(samples, (lm_layout){1, 1, 5, LM_SAMPLE_U16, 1}, 16);
    show_full_range(&test.job);
    assert_renders(&test, (const uint8_t[]){0, 20, 200, 51}, 4);
    test.job.output.alpha = 0;
    assert_renders(&test, (const uint8_t[]){204, 208, 244}, 3);
}
END_TEST

START_TEST(hidden_colours_do_not_bleed)
{
    const uint8_t samples[] = {10, 255, 250, 0, 0, 50, 200, 150, 9, 0, 9, 0};
    test_job test = row_job(samples, (lm_layout){6, 1, 1, LM_SAMPLE_U8, 1}, 8);
    halve(&test);
    assert_renders(&test, (const uint8_t[]){10, 128, 150, 100, 255, 0}, 6);
}
END_TEST

START_TEST(halving_has_no_bias)
{
    const uint8_t samples[] = {0, 1, 1, 2, 2, 3, 3, 4};
    test_job test = row_job(samples, (lm_layout){8, 1, 1, LM_SAMPLE_U8, 0}, 8);
    halve(&test);
    assert_renders(&test, (const uint8_t[]){0, 2, 2, 4}, 4);
}
END_TEST

START_TEST(only_a_whole_unchanged_cell_is_an_identity)
{
    const lm_layout layout = {4, 1, 3, LM_SAMPLE_U8, 0};
    test_job test = row_job(NULL, layout, 8);
    show_full_range(&test.job);
    ck_assert(lm_render_is_identity(&test.job, &layout));
    ck_assert(!lm_render_is_identity(&test.job, NULL));
    lm_render_job changed[6];
    for (size_t i = 0; i < LM_COUNT(changed); i++) {
        changed[i] = test.job;
    }
    changed[0].x.origin = 1;
    changed[1].x.last = 2;
    changed[2].x.shown = 3;
    changed[3].output.alpha = 1;
    changed[4].style.enabled = 1;
    changed[5].filter = LM_FILTER_SHIFT_IN_CELL;
    for (size_t i = 0; i < LM_COUNT(changed); i++) {
        ck_assert(!lm_render_is_identity(&changed[i], &layout));
    }
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("render");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, rows_equal_the_reference, 0, 2);
    tcase_add_test(tests, opaque_pixels_are_the_same_in_a_translucent_job);
    tcase_add_loop_test(tests, the_default_style_stretches_every_precision, 0, 32);
    tcase_add_test(tests, many_bands_show_the_first_three);
    tcase_add_test(tests, hidden_colours_do_not_bleed);
    tcase_add_test(tests, halving_has_no_bias);
    tcase_add_test(tests, only_a_whole_unchanged_cell_is_an_identity);
    Suite *suite = suite_create("render");
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
