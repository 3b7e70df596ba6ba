#include "render/render.h"

void lm_render_set_cell_size(lm_render_axis *axis, uint32_t size)
{
    axis->cell_size = size;
    axis->cell_reciprocal = (UINT64_C(1) << LM_CELL_BITS) / size + 1;
}

void lm_render_set_span(lm_render_axis *axis, uint32_t span)
{
    axis->span = span;
    axis->span_reciprocal = (uint32_t)(((UINT64_C(1) << (LM_WEIGHT_BITS + 32)) + span / 2) / span);
}

void lm_render_set_samples(lm_render_job *job, const lm_layout *cells, uint32_t precision)
{
    const bool is_signed = cells->type == LM_SAMPLE_I8 || cells->type == LM_SAMPLE_I16;
    job->bands = cells->bands;
    job->type = cells->type;
    job->black = is_signed ? -(1 << (precision - 1)) : 0;
    job->white = job->black + (1 << precision) - 1;
    job->output = (lm_layout){.bands = cells->bands, .type = cells->type};
}

void lm_render_set_default_style(lm_render_job *job)
{
    const bool colour = job->bands >= 3;
    const int32_t range = job->white - job->black;
    job->style = (lm_render_style){
        .enabled = job->bands != 3 || job->type != LM_SAMPLE_U8 || range != 0xFF,
        .bands = {0, colour ? 1 : 0, colour ? 2 : 0},
        .low = job->black,
        .range = range,
        .gain = ((0xFFU << LM_GAIN_BITS) + (uint32_t)range / 2) / (uint32_t)range,
    };
    job->output.bands = 3;
    job->output.type = LM_SAMPLE_U8;
}

static bool is_whole_cell(const lm_render_axis *axis, uint32_t cell_size, uint32_t output_size)
{
    return axis->origin == 0 && cell_size == output_size && axis->shown == output_size &&
           (uint32_t)axis->last + 1 == output_size;
}

bool lm_render_is_identity(const lm_render_job *job, const lm_layout *first)
{
    return first && job->columns == 1 && job->rows == 1 && job->filter == LM_FILTER_COPY &&
           !job->style.enabled && first->alpha == job->output.alpha &&
           is_whole_cell(&job->x, first->width, job->output.width) &&
           is_whole_cell(&job->y, first->height, job->output.height);
}
