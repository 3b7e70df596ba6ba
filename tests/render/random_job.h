/* Seeded render jobs of every kind, with their cells, for comparing a backend with the reference.
 */
#ifndef LM_TESTS_RENDER_RANDOM_JOB_H
#define LM_TESTS_RENDER_RANDOM_JOB_H

#include "render/job.h"
#include "tests/support/support.h"

typedef struct {
    lm_render_job job;
    lm_render_cell cells[LM_MAX_MOSAIC];
} test_job;

test_job test_random_job(test_random *random);
void test_job_free(test_job *job);

/* The picture as lm_render_pixel defines it. The caller frees it. */
uint8_t *test_job_reference(const test_job *job);

#endif
