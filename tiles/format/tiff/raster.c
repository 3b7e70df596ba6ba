#include "tiles/format/tiff/raster.h"

#include "base/checked.h"
#include "tiles/format/tiff/codec.h"
#include "tiles/format/tiff/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <tiff.h>

enum {
    MAX_SIDE = 1 << 30,
    MAX_TILE_SIDE = 8192,
    MAX_CHUNKS = 1 << 26,
    MAX_ROW_BYTES = 64 << 20,
    MIN_STREAMED_BYTES = 2 << 20,
    MIN_SCANNED_BYTES = 8 << 20,
    CHECKPOINT_ROWS = 64,
    CHECKPOINT_SHARE = 16, /* of the budget */
    CODEC_BYTES = 256 << 10,
    SCANNER_BYTES = 4 << 20, /* the usual window of ZSTD */
    J2K_BYTES_A_SAMPLE = 12,
};

static bool check_sizes(const lm_tiff_storage *storage, lm_error *error)
{
    if (!storage->width || !storage->height || !storage->rows_per_strip ||
        !storage->tile_width != !storage->tile_height) {
        return lm_fail(error, LM_ERROR_DAMAGED, "the image, its tiles or its strips have no size");
    }
    if (LM_MAX(storage->width, storage->height) > MAX_SIDE) {
        return lm_fail(error, LM_ERROR_LIMIT, "%u x %u exceeds the limit of %d pixels a side",
                       storage->width, storage->height, MAX_SIDE);
    }
    if (LM_MAX(storage->tile_width, storage->tile_height) > MAX_TILE_SIDE) {
        return lm_fail(error, LM_ERROR_LIMIT,
                       "tiles of %u x %u exceed the limit of %d pixels a side", storage->tile_width,
                       storage->tile_height, MAX_TILE_SIDE);
    }
    return storage->depth == 1 || lm_fail(error, LM_ERROR_UNSUPPORTED,
                                          "an ImageDepth of %u is not supported", storage->depth);
}

static bool cut_up(lm_raster *raster, lm_error *error)
{
    const lm_tiff_storage *storage = &raster->storage;
    const bool tiled = storage->tile_width > 0;
    lm_layout *chunk = &raster->chunk;
    chunk->width = tiled ? storage->tile_width : storage->width;
    chunk->height = tiled ? storage->tile_height : LM_MIN(storage->rows_per_strip, storage->height);
    chunk->bands = storage->planar ? 1 : storage->samples;
    raster->form = (lm_row_form){chunk->width,           chunk->bands,       storage->bits,
                                 storage->sample_format, storage->predictor, storage->big_endian};
    raster->planes = storage->samples / chunk->bands;
    raster->columns = lm_ceil_div(storage->width, chunk->width);
    const uint64_t count = (uint64_t)raster->columns * lm_ceil_div(storage->height, chunk->height);
    if (count > MAX_CHUNKS / raster->planes) {
        return lm_fail(error, LM_ERROR_LIMIT, "%" PRIu64 " tiles exceed the limit of %u a level",
                       count, MAX_CHUNKS / raster->planes);
    }
    raster->chunks_a_plane = (uint32_t)count;
    return lm_row_bytes(&raster->form) <= MAX_ROW_BYTES ||
           lm_fail(error, LM_ERROR_LIMIT, "a row exceeds the limit of %d MiB", MAX_ROW_BYTES >> 20);
}

static bool is_jpeg(uint16_t compression)
{
    return compression == COMPRESSION_JPEG || compression == LM_TIFF_LOSSY_JPEG;
}

static bool is_j2k(uint16_t compression)
{
    return compression == COMPRESSION_JP2000 ||
           (compression >= LM_TIFF_APERIO_YCBCR && compression <= LM_TIFF_APERIO_RGB);
}

static bool check_compression(const lm_tiff_storage *storage, lm_error *error)
{
    const uint16_t compression = storage->compression;
    if (is_jpeg(compression)) {
        return lm_jpeg_check_precision(storage->bits, error);
    }
    return is_j2k(compression) || lm_tiff_codec_exists(compression) ||
           lm_fail(error, LM_ERROR_UNSUPPORTED, "compression %u (%s) is not supported", compression,
                   lm_tiff_compression_name(compression));
}

static bool needs_conversion(const lm_tiff_storage *storage)
{
    const bool ours =
        (is_jpeg(storage->compression) || is_j2k(storage->compression)) && !storage->planar;
    return storage->compression == COMPRESSION_OJPEG ||
           (storage->photometric > PHOTOMETRIC_MASK &&
            !(storage->photometric == PHOTOMETRIC_YCBCR && ours));
}

static bool describe_conversion(lm_tiff_storage *storage, lm_error *error)
{
    if (storage->photometric > PHOTOMETRIC_CIELAB || storage->bits != 8 ||
        is_j2k(storage->compression)) {
        return lm_fail(
            error, LM_ERROR_UNSUPPORTED,
            "photometric interpretation %u is not supported in %u bits with compression %u",
            storage->photometric, storage->bits, storage->compression);
    }
    storage->samples = 3;
    storage->planar = false;
    storage->sample_format = SAMPLEFORMAT_UINT;
    storage->last_extra_sample = EXTRASAMPLE_UNSPECIFIED;
    return true;
}

static lm_raster_kind choose_kind(const lm_raster *raster)
{
    const lm_tiff_storage *storage = &raster->storage;
    const uint16_t compression = storage->compression;
    const size_t strip = storage->tile_width ? 0 : lm_layout_bytes(&raster->chunk);
    if (compression == COMPRESSION_NONE) {
        return LM_RASTER_RAW;
    }
    if (is_j2k(compression)) {
        return LM_RASTER_J2K;
    }
    if (strip > MIN_STREAMED_BYTES && lm_strip_can_stream(compression) && !storage->reversed_bits) {
        return LM_RASTER_STREAMED;
    }
    /* libtiff decodes WebP and LERC whole, swaps 24-bit samples, does not know JPEG by its
     * other number, and may lack it in 12 bits. */
    if (strip > MIN_SCANNED_BYTES && storage->bits != 24 && compression != COMPRESSION_WEBP &&
        compression != COMPRESSION_LERC && compression != LM_TIFF_LOSSY_JPEG &&
        !(is_jpeg(compression) && storage->bits == 12)) {
        return LM_RASTER_SCANNED;
    }
    return is_jpeg(compression) ? LM_RASTER_JPEG : LM_RASTER_LIBTIFF;
}

static bool keep_tables(lm_raster *raster, lm_image_file *file, const lm_tiff_array *tables,
                        lm_error *error)
{
    const size_t size = tables->count * tables->item_size;
    if (raster->kind != LM_RASTER_JPEG || size == 0) {
        return true;
    }
    uint8_t *bytes = lm_image_keep(file, size, error);
    raster->jpeg_tables = bytes;
    raster->jpeg_tables_size = size;
    return bytes && lm_source_read(raster->source, tables->offset, bytes, size, error);
}

static bool plan_checkpoints(lm_raster *raster, lm_image_file *file, uint32_t peers,
                             lm_error *error)
{
    if (raster->kind != LM_RASTER_STREAMED) {
        return true;
    }
    const size_t affordable = lm_budget_limit(raster->budget) / CHECKPOINT_SHARE /
                              sizeof(lm_strip_stream) / raster->planes / peers;
    raster->checkpoint_rows = CHECKPOINT_ROWS;
    while (raster->storage.height / raster->checkpoint_rows > affordable) {
        raster->checkpoint_rows *= 2;
    }
    raster->checkpoints_a_plane = lm_ceil_div(raster->storage.height, raster->checkpoint_rows);
    raster->checkpoints = lm_image_keep(
        file, (size_t)raster->checkpoints_a_plane * raster->planes * sizeof(void *), error);
    return raster->checkpoints != NULL;
}

bool lm_raster_open(lm_raster *raster, lm_image_file *file, const lm_tiff_directory *directory,
                    uint32_t peers, lm_error *error)
{
    lm_tiff_storage *storage = &raster->storage;
    raster->source = directory->source;
    raster->budget = file->settings.budget;
    raster->directory_offset = directory->offset;
    *storage = directory->storage;
    const bool converted = needs_conversion(storage);
    if (!check_sizes(storage, error) || !check_compression(storage, error) ||
        (converted && !describe_conversion(storage, error)) ||
        !lm_tiff_sample_type(storage, &raster->chunk.type, error) || !cut_up(raster, error)) {
        return false;
    }
    raster->kind = converted ? LM_RASTER_CONVERTED : choose_kind(raster);
    raster->index = lm_tile_index_create(file->settings.pages, directory,
                                         raster->chunks_a_plane * raster->planes, error);
    return raster->index && plan_checkpoints(raster, file, peers, error) &&
           keep_tables(raster, file, &directory->fields[LM_TIFF_JPEG_TABLES], error);
}

void lm_raster_close(lm_raster *raster)
{
    lm_tile_index_destroy(raster->index);
    for (size_t i = 0;
         raster->checkpoints && i < (size_t)raster->checkpoints_a_plane * raster->planes; i++) {
        if (raster->checkpoints[i]) {
            free(raster->checkpoints[i]);
            lm_budget_release(raster->budget, sizeof(lm_strip_stream));
        }
    }
}

static size_t chunk_bytes(const lm_raster *raster)
{
    return LM_MAX(lm_layout_bytes(&raster->chunk),
                  lm_row_bytes(&raster->form) * raster->chunk.height);
}

bool lm_raster_check_extent(const lm_raster *raster, lm_extent extent, lm_error *error)
{
    /* Noise, coded without loss in tiny blocks and many layers, stays well below this. */
    const uint64_t limit = 4 * chunk_bytes(raster) + (1 << 20);
    if (extent.size == 0) {
        return lm_fail(error, LM_ERROR_DAMAGED, "the file has no data for it");
    }
    if (!lm_range_inside(extent.offset, extent.size,
                         lm_source_identity(raster->source)->portable.size)) {
        return lm_fail(error, LM_ERROR_DAMAGED,
                       "its bytes reach past the end of the file, which is truncated or damaged");
    }
    return extent.size <= limit ||
           lm_fail(error, LM_ERROR_DAMAGED, "its byte count of %" PRIu64 " is impossibly large",
                   extent.size);
}

lm_jpeg_expectation lm_raster_expect_jpeg(const lm_raster *raster, uint32_t reduction)
{
    return (lm_jpeg_expectation){raster->chunk, reduction, raster->jpeg_colour, raster->jpeg_tables,
                                 raster->jpeg_tables_size};
}

size_t lm_raster_estimate(const lm_raster *raster)
{
    const size_t rows = lm_row_bytes(&raster->form) + CODEC_BYTES;
    if (raster->kind == LM_RASTER_RAW || raster->kind == LM_RASTER_STREAMED) {
        return rows;
    }
    if (raster->kind == LM_RASTER_SCANNED) {
        lm_extent first;
        const bool known = lm_tile_index_find(raster->index, 0, &first, NULL) &&
                           lm_raster_check_extent(raster, first, NULL);
        return rows + SCANNER_BYTES + (known ? first.size + first.size / 8 : 0);
    }
    if (raster->kind == LM_RASTER_CONVERTED) {
        return rows + 4 * chunk_bytes(raster);
    }
    const size_t samples = lm_layout_bytes(&raster->chunk) / lm_sample_bytes(raster->chunk.type);
    return rows + 2 * chunk_bytes(raster) +
           (raster->kind == LM_RASTER_J2K ? J2K_BYTES_A_SAMPLE * samples : 0);
}
