/* The CPU's execution of a render job. */
#ifndef LM_RENDER_RENDER_H
#define LM_RENDER_RENDER_H

#include "render/job.h"

size_t lm_render_scratch_bytes(const lm_render_job *job);

/* Writes every byte of `output`, on the calling thread and with no allocation. `scratch` is
 * aligned to 32 bytes. */
void lm_render(const lm_render_job *job, const lm_render_cell *cells, void *scratch,
               uint8_t *output);

#endif
