#include "tiles/format/tiff_pyramid.h"

#include "base/checked.h"
#include "tiles/format/colour.h"

#include <inttypes.h>
#include <stdlib.h>
#include <tiff.h>

enum {
    MAX_SIDE = 1 << 30,
    MAX_TILE_SIDE = 8192,
    MAX_TILES = 1 << 26,
    /* A level's coding is the majority's of up to this many tiles. Each is sought among
     * SAMPLE_REACH tiles, of which SAMPLE_TRIES may be damaged. */
    SAMPLES = 3,
    SAMPLE_REACH = 1 << 16,
    SAMPLE_TRIES = 8,
    READ_CHUNK = 256,
    /* A fragment's tables take about this, and a sixteenth of the tile's samples. */
    FRAGMENT_BASE_BYTES = 8192,
};

typedef struct {
    lm_tile_index *index;
    uint32_t columns, tile_count;
    lm_j2k_expectation expected;
} stored_level;

typedef struct {
    uint32_t count;
    lm_level *levels;
    stored_level stored[];
} pyramid;

/* What the tags do not tell about a level, and its tiles' headers do. */
typedef struct {
    uint32_t reductions, precision;
    bool ht;
    lm_colour_decision colour;
} coding;

static const stored_level *stored_level_of(const lm_image_file *file, uint32_t level)
{
    return &((const pyramid *)file->state)->stored[level];
}

static bool check_samples(const lm_tiff_directory *directory, lm_error *error)
{
    if (directory->depth != 1) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED, "an ImageDepth of %u is not supported",
                       directory->depth);
    }
    if ((directory->samples != 1 && directory->samples != 3) || directory->bits < 8 ||
        directory->bits > 16 || directory->sample_format != SAMPLEFORMAT_UINT) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED,
                       "pixels of %u samples with %u bits in sample format %u are not supported",
                       directory->samples, directory->bits, directory->sample_format);
    }
    if (directory->samples > 1 && directory->planar_configuration != PLANARCONFIG_CONTIG) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED, "separate colour planes are not supported");
    }
    const uint16_t photometric = directory->photometric;
    return photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB ||
           photometric == PHOTOMETRIC_YCBCR ||
           lm_fail(error, LM_ERROR_UNSUPPORTED, "photometric interpretation %u is not supported",
                   photometric);
}

static bool check_sizes(const lm_tiff_directory *directory, lm_error *error)
{
    if (!directory->width || !directory->height || !directory->tile_width ||
        !directory->tile_height) {
        return lm_fail(error, LM_ERROR_DAMAGED, "the image or its tiles have a size of 0");
    }
    if (LM_MAX(directory->width, directory->height) > MAX_SIDE) {
        return lm_fail(error, LM_ERROR_LIMIT, "%u x %u exceeds the limit of %d pixels a side",
                       directory->width, directory->height, MAX_SIDE);
    }
    if (LM_MAX(directory->tile_width, directory->tile_height) > MAX_TILE_SIDE) {
        return lm_fail(error, LM_ERROR_LIMIT,
                       "tiles of %u x %u exceed the limit of %d pixels a side",
                       directory->tile_width, directory->tile_height, MAX_TILE_SIDE);
    }
    const uint64_t tiles = (uint64_t)lm_ceil_div(directory->width, directory->tile_width) *
                           lm_ceil_div(directory->height, directory->tile_height);
    return tiles <= MAX_TILES ||
           lm_fail(error, LM_ERROR_LIMIT, "%" PRIu64 " tiles exceed the limit of %d a level", tiles,
                   MAX_TILES);
}

static bool check_extent(const lm_image_file *file, const stored_level *level, lm_extent extent,
                         lm_error *error)
{
    /* Noise, coded without loss in tiny blocks and many layers, stays well below this. */
    const uint64_t limit = 4 * lm_layout_bytes(&level->expected.picture) + (1 << 20);
    if (extent.size == 0) {
        return lm_fail(error, LM_ERROR_DAMAGED, "the file has no data for it");
    }
    if (!lm_range_inside(extent.offset, extent.size,
                         lm_source_identity(file->source)->portable.size)) {
        return lm_fail(error, LM_ERROR_DAMAGED,
                       "its bytes reach past the end of the file, which is truncated or damaged");
    }
    return extent.size <= limit ||
           lm_fail(error, LM_ERROR_DAMAGED, "its byte count of %" PRIu64 " is impossibly large",
                   extent.size);
}

typedef struct {
    lm_source *source;
    uint64_t start;
} tile_bytes;

static bool read_tile_bytes(void *context, uint64_t offset, void *buffer, size_t size,
                            lm_error *error)
{
    const tile_bytes *tile = context;
    return lm_source_read(tile->source, tile->start + offset, buffer, size, error);
}

static bool read_coding(const lm_image_file *file, const stored_level *level, lm_extent extent,
                        const char *ycc_reason, coding *found, lm_error *error)
{
    if (!check_extent(file, level, extent, error)) {
        return false;
    }
    tile_bytes tile = {file->source, extent.offset};
    lm_j2k *j2k = lm_j2k_open(&(lm_reader){read_tile_bytes, &tile, extent.size},
                              file->settings.budget, error);
    if (!j2k) {
        return false;
    }
    const lm_j2k_info *info = lm_j2k_describe(j2k);
    const bool fits = memcmp(&info->picture, &level->expected.picture, sizeof info->picture) == 0;
    *found = (coding){info->reductions, info->precision, info->ht,
                      lm_explain_colour(info, level->expected.ycc, ycc_reason)};
    lm_j2k_close(j2k);
    return fits || lm_fail(error, LM_ERROR_DAMAGED, "the tile contradicts its directory");
}

/* Appends the coding of the first sound tile of a range, if it has one. Damage belongs to its tile,
 * but a passing failure must not decide how the image is described. */
static bool sample_range(const lm_image_file *file, const stored_level *level, lm_tile_span tiles,
                         const char *ycc_reason, coding *samples, size_t *count, lm_error *error)
{
    const uint32_t end = LM_MIN(tiles.end, tiles.first + SAMPLE_REACH);
    for (uint32_t tile = tiles.first, tries = 0; tile < end && tries < SAMPLE_TRIES; tile++) {
        lm_extent extent;
        lm_error cause;
        if (!lm_tile_index_find(level->index, tile, &extent, error)) {
            return false;
        }
        if (extent.size == 0) {
            continue;
        }
        if (read_coding(file, level, extent, ycc_reason, &samples[*count], &cause)) {
            ++*count;
            return true;
        }
        if (cause.code != LM_ERROR_DAMAGED && cause.code != LM_ERROR_UNSUPPORTED &&
            cause.code != LM_ERROR_LIMIT) {
            return lm_fail(error, cause.code, "%s", cause.message);
        }
        tries++;
    }
    return true;
}

static bool same_coding(const coding *a, const coding *b)
{
    return a->reductions == b->reductions && a->precision == b->precision && a->ht == b->ht &&
           strcmp(a->colour.reason, b->colour.reason) == 0;
}

/* A damaged header can still be a valid one, so no single tile speaks for its level. */
static bool find_coding(const lm_image_file *file, const stored_level *level,
                        const lm_tiff_level *chosen, coding *found, lm_error *error)
{
    coding samples[SAMPLES] = {{
        .precision = chosen->directory->bits,
        .colour = {chosen->directory->samples == 1 ? "grey" : "rgb",
                   "the TIFF tags say so, and no tile's header could be read"},
    }};
    *found = samples[0];
    size_t count = 0;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        const lm_tile_span tiles = {level->tile_count * i / SAMPLES,
                                    level->tile_count * (i + 1) / SAMPLES};
        if (!sample_range(file, level, tiles, chosen->ycc_reason, samples, &count, error)) {
            return false;
        }
        if (count == 2 && same_coding(&samples[0], &samples[1])) {
            break;
        }
    }
    if (count > 0) {
        const bool outvoted = count == SAMPLES && same_coding(&samples[1], &samples[2]);
        *found = samples[outvoted ? 1 : 0];
    }
    /* With no majority, only what every sample can do is safe. */
    if (count == 2) {
        found->reductions = LM_MIN(samples[0].reductions, samples[1].reductions);
    }
    return true;
}

static lm_layout tile_layout(const lm_tiff_directory *directory)
{
    return (lm_layout){directory->tile_width, directory->tile_height, directory->samples,
                       directory->bits > 8 ? LM_SAMPLE_U16 : LM_SAMPLE_U8, 0};
}

static bool index_level(lm_image_file *file, const lm_tiff_level *chosen, stored_level *level,
                        lm_error *error)
{
    const lm_tiff_directory *directory = chosen->directory;
    if (!check_samples(directory, error) || !check_sizes(directory, error)) {
        return false;
    }
    const lm_ycc_rule override = file->settings.colour_override;
    level->expected.picture = tile_layout(directory);
    level->expected.ycc = override == LM_YCC_IF_DECLARED ? chosen->ycc : override;
    level->columns = lm_ceil_div(directory->width, directory->tile_width);
    level->tile_count = level->columns * lm_ceil_div(directory->height, directory->tile_height);
    level->index = lm_tile_index_create(file->settings.pages, file->source, directory,
                                        level->tile_count, error);
    return level->index != NULL;
}

static lm_level describe_level(const lm_tiff_directory *directory, const lm_layout *picture,
                               const coding *found)
{
    const uint32_t halvings = (uint32_t)lm_ctz(directory->tile_width | directory->tile_height);
    const double across = (double)picture->width / directory->width;
    const double down = (double)picture->height / directory->height;
    return (lm_level){.width = directory->width,
                      .height = directory->height,
                      .downsample = (across + down) / 2,
                      .tile_width = directory->tile_width,
                      .tile_height = directory->tile_height,
                      .codec = found->ht ? "htj2k" : "jpeg2000",
                      .reductions = LM_MIN(found->reductions, halvings)};
}

static bool open_level(lm_image_file *file, const lm_tiff_level *chosen, uint32_t number,
                       lm_error *error)
{
    pyramid *state = file->state;
    stored_level *level = &state->stored[number];
    lm_image *image = &file->image;
    coding found;
    if (!index_level(file, chosen, level, error) ||
        !find_coding(file, level, chosen, &found, error)) {
        return false;
    }
    const lm_layout *tile = &level->expected.picture;
    if (number == 0) {
        image->picture = (lm_layout){chosen->directory->width, chosen->directory->height,
                                     tile->bands, tile->type, 0};
        image->precision = found.precision;
        image->colour = found.colour;
    } else if (tile->bands != image->picture.bands || tile->type != image->picture.type) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED, "its samples differ from those of level 0");
    }
    state->levels[number] = describe_level(chosen->directory, &image->picture, &found);
    return true;
}

bool lm_tiff_pyramid_open(lm_image_file *file, const lm_tiff_level *levels, uint32_t count,
                          lm_error *error)
{
    pyramid *state = lm_image_allocate(file, sizeof *state + count * sizeof(stored_level), error);
    file->state = state;
    if (!state) {
        return false;
    }
    state->count = count;
    state->levels = lm_image_allocate(file, count * sizeof(lm_level), error);
    if (!state->levels) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!open_level(file, &levels[i], i, error)) {
            lm_error_prefix(error, "level %u", i);
            return false;
        }
    }
    file->image.levels = state->levels;
    file->image.level_count = count;
    return true;
}

void lm_tiff_pyramid_close(void *state)
{
    pyramid *closing = state;
    for (uint32_t i = 0; i < closing->count; i++) {
        lm_tile_index_destroy(closing->stored[i].index);
    }
    free(closing->levels);
    free(closing);
}

lm_layout lm_tiff_pyramid_cell_layout(const lm_image_file *file, lm_cell_key key)
{
    lm_layout layout = stored_level_of(file, key.level)->expected.picture;
    layout.width >>= key.reduction;
    layout.height >>= key.reduction;
    return layout;
}

static bool locate(const lm_image_file *file, lm_cell_key key, lm_extent *extent, lm_error *error)
{
    const stored_level *level = stored_level_of(file, key.level);
    return lm_tile_index_find(level->index, key.row * level->columns + key.column, extent, error) &&
           check_extent(file, level, *extent, error);
}

size_t lm_tiff_pyramid_read_estimate(const lm_image_file *file, lm_cell_key key)
{
    const lm_layout layout = lm_tiff_pyramid_cell_layout(file, key);
    lm_extent extent;
    const size_t size = locate(file, key, &extent, NULL) ? extent.size : 0;
    return 2 * size + LM_MAX_READ_GAP + FRAGMENT_BASE_BYTES + lm_layout_bytes(&layout) / 16;
}

static void plan_tile(const void *context, lm_cell_read *cell, const uint8_t *bytes, size_t size)
{
    lm_j2k_expectation expected = stored_level_of(context, cell->key.level)->expected;
    expected.reduction = cell->key.reduction;
    cell->fragment = lm_j2k_plan_bytes(bytes, size, &expected, &cell->error);
}

static void read_chunk(const lm_image_file *file, lm_cell_read *cells, size_t count)
{
    lm_cell_extent extents[READ_CHUNK];
    size_t located = 0;
    for (size_t i = 0; i < count; i++) {
        if (cells[i].error.code == LM_OK &&
            locate(file, cells[i].key, &extents[located].extent, &cells[i].error)) {
            extents[located++].cell = &cells[i];
        }
    }
    lm_read_extents(file->source, extents, located, plan_tile, file);
    for (size_t i = 0; i < count; i++) {
        const lm_cell_key key = cells[i].key;
        if (!cells[i].fragment && cells[i].error.code != LM_ERROR_NOT_FOUND) {
            lm_error_prefix(&cells[i].error, "level %u, tile %u,%u", key.level, key.column,
                            key.row);
        }
    }
}

void lm_tiff_pyramid_read_cells(const lm_image_file *file, lm_cell_read *cells, size_t count)
{
    for (size_t first = 0; first < count; first += READ_CHUNK) {
        read_chunk(file, cells + first, LM_MIN(READ_CHUNK, count - first));
    }
}

bool lm_tiff_pyramid_any_empty(const lm_image_file *file, uint32_t level, lm_tile_span columns,
                               lm_tile_span rows, bool *empty, lm_error *error)
{
    const stored_level *stored = stored_level_of(file, level);
    *empty = false;
    for (uint32_t row = rows.first; row < rows.end && !*empty; row++) {
        const uint32_t start = row * stored->columns;
        if (!lm_tile_index_any_empty(stored->index, start + columns.first, start + columns.end,
                                     empty, error)) {
            return false;
        }
    }
    return true;
}
