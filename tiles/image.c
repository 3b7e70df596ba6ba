#include "tiles/image.h"

#include "base/clock.h"
#include "tiles/format/format.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    /* The source and the catalog's entry, less their copies of the id. */
    BOOKKEEPING_BYTES = 640
};

/* An image is the first member of its file, whose reference count is not constant. */
static lm_image_file *file_of(const lm_image *image)
{
    return (lm_image_file *)image;
}

static bool charge(lm_image_file *file, size_t size, lm_error *error)
{
    if (!lm_budget_reserve(file->settings.budget, size)) {
        return lm_fail(error, LM_ERROR_BUSY, "the memory budget has no room to open the image");
    }
    file->charged += size;
    return true;
}

void *lm_image_allocate(lm_image_file *file, size_t size, lm_error *error)
{
    if (!charge(file, size, error)) {
        return NULL;
    }
    void *memory = calloc(1, size);
    if (!memory) {
        (void)lm_fail_memory(error);
    }
    return memory;
}

/* The serial is a hash and not a counter, so that it outlives the image with nothing kept. The
 * override is part of both because it changes the pixels. */
static void name_version(lm_image_file *file)
{
    const lm_identity *identity = lm_source_identity(file->source);
    lm_image *image = &file->image;
    image->id = lm_source_id(file->source);
    const uint64_t seed =
        XXH3_64bits_withSeed(image->id, strlen(image->id), file->settings.colour_override);
    image->serial = XXH3_64bits_withSeed(identity, sizeof *identity, seed);
    image->version = XXH3_64bits_withSeed(&identity->portable, sizeof identity->portable, seed);
}

lm_image_file *lm_image_open(lm_source *source, const lm_open_settings *settings, lm_error *error)
{
    lm_image_file *file = malloc(sizeof *file);
    if (!file) {
        lm_source_close(source);
        (void)lm_fail_memory(error);
        return NULL;
    }
    *file = (lm_image_file){.source = source, .settings = *settings, .references = 1};
    name_version(file);
    if (!charge(file, sizeof *file + BOOKKEEPING_BYTES + 2 * strlen(file->image.id), error) ||
        !lm_format_open(file, error)) {
        lm_image_release(&file->image);
        return NULL;
    }
    return file;
}

void lm_image_retain(const lm_image *image)
{
    atomic_fetch_add_explicit(&file_of(image)->references, 1, memory_order_relaxed);
}

void lm_image_release(const lm_image *image)
{
    lm_image_file *file = file_of(image);
    if (!file || atomic_fetch_sub(&file->references, 1) > 1) {
        return;
    }
    if (file->state) {
        file->format->close(file->state);
    }
    lm_source_close(file->source);
    lm_budget_release(file->settings.budget, file->charged);
    free(file);
}

lm_layout lm_image_cell_layout(const lm_image *image, lm_cell_key key)
{
    return file_of(image)->format->cell_layout(file_of(image), key);
}

uint32_t lm_image_component_count(const lm_image *image)
{
    const lm_image_file *file = file_of(image);
    return file->format->component_count ? file->format->component_count(file) : 0;
}

lm_component lm_image_component(const lm_image *image, uint32_t level, uint32_t index)
{
    return file_of(image)->format->component(file_of(image), level, index);
}

static bool has_cell(const lm_image *image, lm_cell_key key)
{
    if (key.level >= image->level_count) {
        return false;
    }
    const lm_level *level = &image->levels[key.level];
    lm_layout extent = {.width = level->width, .height = level->height};
    if (key.kind == LM_CELL_COMPONENT && key.component < lm_image_component_count(image)) {
        extent = lm_image_component(image, key.level, key.component).layout;
    } else if (key.kind != LM_CELL_STORED) {
        return false;
    }
    return key.reduction <= level->reductions &&
           key.column < lm_ceil_div(extent.width, level->tile_width) &&
           key.row < lm_ceil_div(extent.height, level->tile_height);
}

static bool check_cell(const lm_image *image, lm_cell_key key, lm_error *error)
{
    return has_cell(image, key) ||
           lm_fail(error, LM_ERROR_NOT_FOUND, "level %u has no tile %u,%u at reduction %u",
                   key.level, key.column, key.row, key.reduction);
}

bool lm_image_tile_missing(const lm_image *image, uint32_t level, uint32_t column, uint32_t row,
                           bool *missing, lm_error *error)
{
    const lm_image_file *file = file_of(image);
    const lm_cell_key key = {column, row, .level = (uint16_t)LM_MIN(level, UINT16_MAX)};
    *missing = false;
    return check_cell(image, key, error) &&
           (!file->format->tile_missing ||
            file->format->tile_missing(file, level, column, row, missing, error));
}

size_t lm_image_read_estimate(const lm_image *image, lm_cell_key key)
{
    return has_cell(image, key) ? file_of(image)->format->read_estimate(file_of(image), key) : 0;
}

void lm_image_read_cells(const lm_image *image, lm_cell_read *cells, size_t count,
                         lm_read_counts *counts)
{
    const lm_source_totals before = lm_source_thread_totals();
    const double start = lm_now();
    for (size_t i = 0; i < count; i++) {
        cells[i].fragment = NULL;
        cells[i].error.code = LM_OK;
        cells[i].error.message[0] = '\0';
        check_cell(image, cells[i].key, &cells[i].error);
    }
    file_of(image)->format->read_cells(file_of(image), cells, count);

    const lm_source_totals after = lm_source_thread_totals();
    const double read_seconds = after.seconds - before.seconds;
    counts->reads += after.reads - before.reads;
    counts->bytes += after.bytes - before.bytes;
    counts->read_seconds += read_seconds;
    counts->parse_seconds += lm_now() - start - read_seconds;
}
