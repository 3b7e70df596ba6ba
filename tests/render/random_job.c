#include "tests/render/random_job.h"

#include "render/pixel.h"
#include "render/render.h"

#include <stdlib.h>

static bool one_in(test_random *random, uint32_t count)
{
    return test_random_between(random, 1, count) == 1;
}

/* The outer taps go as far below zero as an extrapolation's do. */
static void random_taps(test_random *random, int16_t *taps)
{
    taps[0] = (int16_t) - (int32_t)test_random_between(random, 0, 400);
    taps[2] = (int16_t)test_random_between(random, 0, 600);
    taps[3] = (int16_t) - (int32_t)test_random_between(random, 0, 100);
    taps[1] = (int16_t)((1 << LM_WEIGHT_BITS) - taps[0] - taps[2] - taps[3]);
}

/* Returns the output's size, which may reach past the mosaic and past what is shown. */
static uint32_t random_axis(test_random *random, lm_render_axis *axis, uint32_t cells)
{
    const uint32_t size = test_random_between(random, 1, one_in(random, 3) ? 6 : 40);
    lm_render_set_cell_size(axis, size);
    axis->last = (int32_t)(cells * size - test_random_between(random, 1, size));
    axis->origin = (int32_t)test_random_between(random, 0, size + 1) - 1;
    axis->step = one_in(random, 3) ? 2U << LM_POSITION_BITS
                                   : test_random_between(random, 1 << (LM_POSITION_BITS - 3),
                                                         4 << LM_POSITION_BITS);
    axis->phase =
        one_in(random, 2) ? 0 : test_random_between(random, 0, (1 << LM_POSITION_BITS) - 1);
    lm_render_set_span(
        axis, (uint32_t)LM_MAX(axis->step >> (LM_POSITION_BITS - LM_SPAN_BITS), 1 << LM_SPAN_BITS));
    random_taps(random, axis->taps[0]);
    random_taps(random, axis->taps[1]);
    axis->shown = test_random_between(random, 1, cells * size + 2);
    return axis->shown + (one_in(random, 3) ? test_random_between(random, 1, 9) : 0);
}

static int32_t random_sample(test_random *random, int32_t low, int32_t high)
{
    if (one_in(random, 2)) {
        return one_in(random, 2) ? low : high;
    }
    return low + (int32_t)test_random_between(random, 0, (uint32_t)(high - low));
}

static const uint8_t *random_pixels(test_random *random, const lm_render_job *job,
                                    const lm_layout *layout)
{
    uint8_t *pixels = malloc(lm_layout_bytes(layout));
    ck_assert_ptr_nonnull(pixels);
    const size_t samples = (size_t)layout->bands + layout->alpha;
    for (size_t i = 0; i < samples * layout->width * layout->height; i++) {
        lm_store(pixels, job->type, i,
                 i % samples == layout->bands ? random_sample(random, 0, lm_opaque(job->type))
                                              : random_sample(random, job->black, job->white));
    }
    return pixels;
}

/* The last cell is either full size or ends with the mosaic. */
static uint32_t cell_extent(const lm_render_axis *axis, uint32_t index, bool cropped)
{
    const uint32_t rest = (uint32_t)axis->last + 1 - index * axis->cell_size;
    return cropped ? LM_MIN(rest, axis->cell_size) : axis->cell_size;
}

static void random_cells(test_random *random, test_job *test)
{
    lm_render_job *job = &test->job;
    const bool mixed = one_in(random, 3);
    for (uint32_t i = 0; i < job->columns * job->rows; i++) {
        lm_render_cell *cell = &test->cells[i];
        const bool cropped = one_in(random, 2);
        cell->layout = (lm_layout){cell_extent(&job->x, i % job->columns, cropped),
                                   cell_extent(&job->y, i / job->columns, cropped), job->bands,
                                   job->type, mixed && one_in(random, 2)};
        cell->pixels =
            mixed && one_in(random, 4) ? NULL : random_pixels(random, job, &cell->layout);
        job->translucent |= !cell->pixels || cell->layout.alpha;
        if (job->filter == LM_FILTER_SHIFT_IN_CELL && one_in(random, 4)) {
            job->unshifted[i / 32] |= 1U << i % 32;
        }
    }
}

test_job test_random_job(test_random *random)
{
    test_job test = {0};
    lm_render_job *job = &test.job;
    lm_layout samples = {.bands = 3, .type = LM_SAMPLE_U8};
    uint32_t precision = 8;
    if (one_in(random, 2)) {
        samples.bands = (uint16_t)test_random_between(random, 1, 5);
        samples.type = (uint8_t)test_random_between(random, LM_SAMPLE_U8, LM_SAMPLE_I16);
        const uint32_t bits = 8 * lm_sample_bytes(samples.type);
        precision = one_in(random, 2) ? bits : test_random_between(random, 1, bits);
    }
    lm_render_set_samples(job, &samples, precision);
    if (one_in(random, 2)) {
        lm_render_set_default_style(job);
    }
    job->filter = (uint8_t)test_random_between(random, LM_FILTER_COPY, LM_FILTER_AREA);
    const uint32_t most = one_in(random, 20) ? 7 : 3;
    job->columns = test_random_between(random, 1, most);
    job->rows = test_random_between(random, 1, most);
    job->output.width = random_axis(random, &job->x, job->columns);
    job->output.height = random_axis(random, &job->y, job->rows);
    job->output.alpha = one_in(random, 2);
    random_cells(random, &test);
    return test;
}

void test_job_free(test_job *job)
{
    for (size_t i = 0; i < LM_COUNT(job->cells); i++) {
        free((void *)job->cells[i].pixels);
    }
}

uint8_t *test_job_reference(const test_job *job)
{
    const lm_layout *output = &job->job.output;
    uint8_t *pixels = malloc(lm_layout_bytes(output));
    ck_assert_ptr_nonnull(pixels);
    for (uint32_t y = 0; y < output->height; y++) {
        for (uint32_t x = 0; x < output->width; x++) {
            lm_render_pixel(&job->job, job->cells, x, y, pixels);
        }
    }
    return pixels;
}
