/* What a window costs in reads, code-blocks and memory. */
#include "tests/codestream/compare.h"
#include "tests/codestream/writer.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SIDE = 1024,
    THREADS = 4,
};

/* One large precinct a resolution; small precincts; the same with PLT; tiles with TLM and PLT. */
enum {
    PLAIN,
    PRECINCTS,
    POINTERS,
    TILES,
    LAYOUTS,
};

static test_bytes files[LAYOUTS];
static test_picture whole;

static void make_files(void)
{
    for (int layout = 0; layout < LAYOUTS; layout++) {
        test_j2k_options options = test_j2k_defaults(SIDE, SIDE, 1);
        options.precision = 5;
        options.block_width = options.block_height = 16;
        options.layers = layout == PLAIN ? 2 : 1;
        options.precinct_width = options.precinct_height = layout == PLAIN ? 0 : 32;
        options.tile_width = options.tile_height = layout == TILES ? 64 : 0;
        options.plt = options.tlm = layout >= POINTERS;
        files[layout] = test_bytes_generate(&options);
    }
    whole = test_decode_file(files[PLAIN].bytes, files[PLAIN].size, NULL);
}

static void free_files(void)
{
    for (int layout = 0; layout < LAYOUTS; layout++) {
        free(files[layout].bytes);
    }
    free(whole.pixels);
}

static bool window_is_right(test_stream *stream, uint32_t x, uint32_t y, lm_error *error)
{
    const lm_j2k_window window = {.x = x, .y = y, .width = 32, .height = 32};
    const test_picture part = test_decode_window(stream, &window, error);
    const bool right = part.pixels && test_is_crop(&part, &whole, x, y);
    free(part.pixels);
    return right;
}

START_TEST(an_indexed_window_reads_and_decodes_little)
{
    test_stream stream;
    test_must_open(&stream, files[_i].bytes, files[_i].size, "large");
    ck_assert(window_is_right(&stream, 40, 40, NULL));
    if (_i >= POINTERS) {
        ck_assert_uint_lt(stream.bytes_read, files[_i].size / 8);
    }
    const lm_j2k_window window = {.x = 700, .y = 500, .width = 32, .height = 32};
    free(lm_j2k_plan(stream.j2k, &window, NULL));
    stream.reads = stream.bytes_read = 0;
    lm_fragment *fragment = lm_j2k_plan(stream.j2k, &window, NULL);
    ck_assert_ptr_nonnull(fragment);
    /* The window touches at most 3 x 3 blocks in each of the 16 sub-bands. */
    ck_assert_uint_le(fragment->blocks.count, 9 * 16);
    ck_assert_uint_lt(stream.bytes_read, files[_i].size / 8);
    ck_assert_uint_lt(stream.reads, fragment->blocks.count / 2);
    ck_assert(window_is_right(&stream, 700, 500, NULL));
    free(fragment);
    test_stream_close(&stream);
}
END_TEST

START_TEST(a_reduction_reads_only_the_start_of_its_tile)
{
    const test_bytes *file = &files[PRECINCTS];
    test_stream stream;
    test_must_open(&stream, file->bytes, file->size, "large");
    test_expect_openjpeg(&stream, 4, 0, "reduced");
    ck_assert_uint_lt(stream.bytes_read, file->size / 8);
    test_expect_openjpeg(&stream, 2, 0, "less reduced");
    ck_assert(window_is_right(&stream, 990, 990, NULL));
    test_stream_close(&stream);
}
END_TEST

START_TEST(the_index_is_charged_and_trimmed)
{
    const size_t limits[] = {64 << 20, 128 << 10};
    size_t used[2];
    for (int i = 0; i < 2; i++) {
        test_stream stream;
        ck_assert(
            test_stream_open(&stream, files[TILES].bytes, files[TILES].size, limits[i], NULL));
        for (uint32_t tile = 0; tile < 256; tile++) {
            ck_assert(window_is_right(&stream, tile % 16 * 64, tile / 16 * 64, NULL));
        }
        used[i] = lm_budget_used(stream.budget);
        test_stream_close(&stream);
    }
    ck_assert_uint_gt(used[0], limits[1]);
    ck_assert_uint_lt(used[1], limits[1] * 3 / 4);
}
END_TEST

static void *read_windows(void *context)
{
    static atomic_uint next_seed;
    test_random random = {next_seed++};
    bool right = true;
    for (int i = 0; i < 20 && right; i++) {
        const uint32_t x = test_random_between(&random, 0, SIDE - 32);
        right = window_is_right(context, x, test_random_between(&random, 0, SIDE - 32), NULL);
    }
    return right ? context : NULL;
}

/* The small budget cannot keep the index of a single-tile file at all. */
START_TEST(threads_share_a_stream_under_any_budget)
{
    const test_bytes *file = &files[_i / 2];
    test_stream stream;
    ck_assert(
        test_stream_open(&stream, file->bytes, file->size, _i % 2 ? 32 << 10 : 64 << 20, NULL));
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        ck_assert_int_eq(pthread_create(&threads[t], NULL, read_windows, &stream), 0);
    }
    for (int t = 0; t < THREADS; t++) {
        void *result;
        ck_assert_int_eq(pthread_join(threads[t], &result), 0);
        ck_assert_ptr_nonnull(result);
    }
    test_stream_close(&stream);
}
END_TEST

START_TEST(a_failed_read_is_not_remembered)
{
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        test_stream stream;
        test_must_open(&stream, files[_i].bytes, files[_i].size, "large");
        stream.failing_read = stream.reads + nth;
        lm_error error = {0};
        failed = !window_is_right(&stream, 500, 500, &error);
        ck_assert_int_eq(error.code, stream.reads >= stream.failing_read ? LM_ERROR_IO : LM_OK);
        ck_assert(!failed || window_is_right(&stream, 500, 500, NULL));
        test_stream_close(&stream);
    }
}
END_TEST

START_TEST(a_window_must_lie_inside_the_image)
{
    static const lm_j2k_window windows[] = {
        {.width = 0, .height = 1},
        {.x = UINT32_MAX, .width = 2, .height = 1},
        {.y = SIDE / 2, .width = 1, .height = 1, .reduction = 1},
        {.width = 1, .height = 1, .reduction = 99},
        {.width = 1, .height = 1, .one_component = true, .component = 1},
    };
    test_stream stream;
    test_must_open(&stream, files[PLAIN].bytes, files[PLAIN].size, "large");
    for (size_t i = 0; i < LM_COUNT(windows); i++) {
        lm_error error = {0};
        ck_assert_ptr_null(lm_j2k_plan(stream.j2k, &windows[i], &error));
        ck_assert_int_eq(error.code, LM_ERROR_ARGUMENT);
    }
    test_stream_close(&stream);
}
END_TEST

/* Grey pixels leave both chroma components empty. */
START_TEST(empty_bands_cost_no_blocks_or_steps)
{
    const test_j2k_options options = test_j2k_defaults(64, 64, 3);
    test_planes planes = test_planes_generate(&options, 1);
    for (int c = 1; c < 3; c++) {
        memcpy(planes.components[c].samples, planes.components[0].samples, sizeof(int32_t[64][64]));
    }
    size_t size = 0;
    uint8_t *bytes = test_j2k_encode(&options, &planes, &size);
    const lm_j2k_expectation expected = {.picture = {64, 64, 3, LM_SAMPLE_U8, 0}};
    lm_fragment *fragment = lm_j2k_plan_bytes(bytes, size, &expected, NULL);
    ck_assert_ptr_nonnull(fragment);
    ck_assert(fragment->blocks.count == 16 && fragment->steps.count == 5);
    const lm_pack *pack = lm_fragment_packs(fragment);
    ck_assert(fragment->packs.count == 1 && pack->channel_count == 3);
    ck_assert_uint_eq(pack->channels[2].plane.kind, LM_PLANE_ZERO);
    free(fragment);
    free(bytes);
    test_planes_free(&planes);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("codestream access");
    TCase *cases = tcase_create("access");
    tcase_add_unchecked_fixture(cases, make_files, free_files);
    tcase_add_loop_test(cases, an_indexed_window_reads_and_decodes_little, 0, LAYOUTS);
    tcase_add_test(cases, a_reduction_reads_only_the_start_of_its_tile);
    tcase_add_test(cases, the_index_is_charged_and_trimmed);
    tcase_add_loop_test(cases, threads_share_a_stream_under_any_budget, 0, 2 * LAYOUTS);
    tcase_add_loop_test(cases, a_failed_read_is_not_remembered, 0, LAYOUTS);
    tcase_add_test(cases, a_window_must_lie_inside_the_image);
    tcase_add_test(cases, empty_bands_cost_no_blocks_or_steps);
    suite_add_tcase(suite, cases);
    return test_run(suite);
}
