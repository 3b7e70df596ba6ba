/* Seeded warps: the samples, styles and cells of a random render job, under a random mesh. */
#ifndef LM_TESTS_WARP_RANDOM_WARP_H
#define LM_TESTS_WARP_RANDOM_WARP_H

#include "tests/render/random_job.h"

test_job test_random_warp(test_random *random);
void test_warp_free(test_job *warp);

/* The picture as lm_warp_pixel defines it. The caller frees it. */
uint8_t *test_warp_reference(const test_job *warp);

#endif
