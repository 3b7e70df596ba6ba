#include "tiles/export/export.h"

#include "tiles/export/writer.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    lm_engine *engine;
    const lm_image *image;
    const lm_export_job *job;
    const lm_writer *writer;
    lm_outputs outputs;
    uint32_t pictures, pictures_done;
    /* The picture being written. */
    void *state;
    uint32_t rows, rows_done;
} export_run;

static const lm_writer *find_writer(const char *target, lm_error *error)
{
    static const struct {
        const char *extension;
        const lm_writer *writer;
    } formats[] = {
        {".png", &lm_png_writer},
        {".tif", &lm_tiff_writer},
        {".tiff", &lm_tiff_writer},
        {".pgx", &lm_pgx_writer},
    };
    const char *extension = strrchr(target, '.');
    for (size_t i = 0; extension && i < LM_COUNT(formats); i++) {
        if (strcasecmp(extension, formats[i].extension) == 0) {
            return formats[i].writer;
        }
    }
    lm_error_set(error, LM_ERROR_ARGUMENT, "the output's name must end in .png, .tif or .pgx");
    return NULL;
}

bool lm_export_check_target(const char *target, lm_error *error)
{
    return find_writer(target, error) != NULL;
}

static bool find_region(const lm_image *image, const lm_export_job *job, lm_view *region,
                        lm_error *error)
{
    if (job->level >= image->level_count) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "there is no level %u; the levels are 0 to %u",
                       job->level, image->level_count - 1);
    }
    const lm_level *level = &image->levels[job->level];
    if ((uint64_t)job->x + job->width > level->width ||
        (uint64_t)job->y + job->height > level->height) {
        return lm_fail(error, LM_ERROR_ARGUMENT,
                       "the region %u,%u,%u,%u reaches past level %u, which is %u x %u", job->x,
                       job->y, job->width, job->height, job->level, level->width, level->height);
    }
    *region = (lm_view){
        .x = job->x,
        .y = job->y,
        .width = job->width ? job->width : level->width,
        .height = job->width ? job->height : level->height,
        .level = (uint16_t)job->level,
        .kind = LM_VIEW_LEVEL,
    };
    return true;
}

static bool take_rows(void *context, const uint8_t *pixels, const lm_layout *rows, lm_error *error)
{
    export_run *run = context;
    for (uint32_t y = 0; y < rows->height; y++) {
        const uint8_t *row = pixels + y * lm_layout_pitch(rows);
        if (!run->writer->write_row(run->state, row, run->rows_done++, error)) {
            return false;
        }
        const double share = (run->pictures_done + (double)run->rows_done / run->rows);
        if (!run->job->progress(run->job->context, share / run->pictures)) {
            return lm_fail(error, LM_ERROR_IO, "interrupted; nothing was written");
        }
    }
    return true;
}

static bool write_picture(export_run *run, const lm_view *view, lm_layout samples,
                          uint32_t precision, lm_error *error)
{
    const lm_image *image = run->image;
    const double downsample = image->levels[view->level].downsample;
    const lm_export_picture picture = {
        .target = run->job->target,
        .layout = {view->width, view->height, samples.bands, samples.type, samples.alpha},
        .precision = precision,
        .is_rgb = samples.bands >= 3 && strcmp(image->colour.stored, "bands") != 0,
        .mpp_x = image->mpp_x * downsample,
        .mpp_y = image->mpp_y * downsample,
    };
    run->state = calloc(1, run->writer->state_size);
    if (!run->state) {
        return lm_fail_memory(error);
    }
    run->rows = view->height;
    run->rows_done = 0;
    const bool is_empty = view->width == 0 || view->height == 0;
    const bool ok = run->writer->begin(run->state, &picture, &run->outputs, error) &&
                    (is_empty || lm_engine_read(run->engine, image, view, take_rows, run, error));
    run->writer->destroy(run->state);
    free(run->state);
    run->pictures_done++;
    return ok && lm_outputs_close(&run->outputs, error);
}

/* How many of a component's samples lie before a position in the level (T.800 B.2). */
static uint32_t samples_before(uint32_t position, uint32_t origin, uint32_t step)
{
    return lm_ceil_div(origin + position, step) - lm_ceil_div(origin, step);
}

static bool write_component(export_run *run, const lm_view *region, uint32_t index, lm_error *error)
{
    const lm_component part = lm_image_component(run->image, region->level, index);
    lm_view view = *region;
    view.kind = LM_VIEW_COMPONENT;
    view.component = (uint16_t)index;
    view.x = samples_before(region->x, part.origin_x, part.step_x);
    view.y = samples_before(region->y, part.origin_y, part.step_y);
    view.width = samples_before(region->x + region->width, part.origin_x, part.step_x) - view.x;
    view.height = samples_before(region->y + region->height, part.origin_y, part.step_y) - view.y;
    return write_picture(run, &view, part.layout, part.precision, error);
}

static bool write_all(export_run *run, const lm_view *region, lm_error *error)
{
    const uint32_t count = run->writer->by_component ? lm_image_component_count(run->image) : 0;
    run->pictures = LM_MAX(count, 1);
    for (uint32_t index = 0; index < count; index++) {
        if (!write_component(run, region, index, error)) {
            return false;
        }
    }
    return count > 0 ||
           write_picture(run, region, run->image->picture, run->image->precision, error);
}

bool lm_export(lm_engine *engine, const lm_image *image, const lm_export_job *job, lm_error *error)
{
    export_run run = {.engine = engine,
                      .image = image,
                      .job = job,
                      .writer = find_writer(job->target, error),
                      .outputs = {.source = job->source}};
    lm_view region;
    const bool ok = run.writer && find_region(image, job, &region, error) &&
                    write_all(&run, &region, error) && lm_outputs_publish(&run.outputs, error);
    lm_outputs_free(&run.outputs);
    return ok;
}
