/* The CPU's warp against the definition. */
#include "base/cpu.h"
#include "render/render.h"
#include "tests/warp/random_warp.h"

#include <stdlib.h>

static void check(const test_job *warp, const uint8_t *expected, bool vectors, uint32_t seed)
{
    const size_t bytes = lm_layout_bytes(&warp->job.output);
    const size_t scratch_bytes = lm_align(lm_render_scratch_bytes(&warp->job), 32);
    void *scratch = aligned_alloc(32, scratch_bytes);
    uint8_t *pixels = malloc(bytes);
    ck_assert(scratch && pixels);
    memset(scratch, 0xFF, scratch_bytes);
    lm_cpu_allow_vectors(vectors);
    lm_render(&warp->job, warp->cells, scratch, pixels);
    ck_assert_msg(memcmp(pixels, expected, bytes) == 0, "seed %u differs", seed);
    free(pixels);
    free(scratch);
}

START_TEST(random_warps_equal_the_definition)
{
    enum {
        SEEDS = 150
    };
    for (uint32_t seed = _i * SEEDS; seed < (_i + 1U) * SEEDS; seed++) {
        test_job warp = test_random_warp(&(test_random){seed});
        uint8_t *expected = test_warp_reference(&warp);
        check(&warp, expected, true, seed);
        check(&warp, expected, false, seed);
        free(expected);
        test_warp_free(&warp);
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("warp");
    TCase *cases = tcase_create("warp");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, random_warps_equal_the_definition, 0, 6);
    suite_add_tcase(suite, cases);
    return test_run(suite);
}
