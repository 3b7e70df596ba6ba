#include "tools/slide_writer.h"

#include "tools/tile_encoder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiffio.h>
#include <unistd.h>

enum {
    MAX_PIXELS = 1 << 30,
    MAX_TILE_SIZE = 4096,
    MAX_THREADS = 64,
    THUMBNAIL_SIZE = 512,
    LABEL_SIZE = 96,
};

#define LIBRARY_LINE "Aperio Image Library v12.0.0\n"

typedef struct picture {
    const slide_options *options;
    const struct picture *finest; /* what it is a reduction of, or NULL if it is painted */
    uint32_t level, factor;
    uint32_t width, height;
    uint8_t *rgb;
    slide_tile *tiles;
} picture;

typedef struct {
    bool (*step)(const picture *picture, uint32_t index);
    const picture *picture;
    uint32_t count;
    atomic_uint next;
    atomic_bool failed;
} loop;

static void *run_loop(void *context)
{
    loop *work = context;
    for (uint32_t i = work->next++; i < work->count; i = work->next++) {
        if (!work->step(work->picture, i)) {
            work->failed = true;
        }
    }
    return NULL;
}

static bool run_in_parallel(loop *work)
{
    pthread_t helpers[MAX_THREADS];
    uint32_t started = 0;
    while (started + 1 < LM_MIN(work->picture->options->threads, MAX_THREADS) &&
           pthread_create(&helpers[started], NULL, run_loop, work) == 0) {
        started++;
    }
    run_loop(work);
    while (started > 0) {
        pthread_join(helpers[--started], NULL);
    }
    return !work->failed;
}

static uint32_t triangle_wave(uint32_t position, uint32_t period)
{
    const uint32_t phase = position % period * 200 / period;
    return phase < 100 ? phase : 200 - phase;
}

void slide_pattern(const void *context, uint32_t level, uint32_t x, uint32_t y, uint8_t rgb[3])
{
    const uint32_t seed = (context ? *(const uint32_t *)context : 0) + level;
    const uint32_t noise = ((x * 0x9E3779B1U) ^ (y * 0x85EBCA77U) ^ seed) * 0xC2B2AE3DU >> 30;
    x += seed * 263;
    y += seed * 181;
    rgb[0] = (uint8_t)(40 + triangle_wave(x, 1102) + triangle_wave(y, 178) + noise);
    rgb[1] = (uint8_t)(20 + triangle_wave(y, 1402) + triangle_wave(x, 214) + noise);
    rgb[2] = (uint8_t)(30 + triangle_wave(x + y, 662) + triangle_wave(x + 3 * y, 2026) + noise);
}

static uint8_t *pixel_at(const picture *image, uint32_t x, uint32_t y)
{
    return image->rgb + ((size_t)y * image->width + x) * 3;
}

static void average(const picture *finest, uint32_t x0, uint32_t y0, uint32_t factor, uint8_t *rgb)
{
    uint64_t sums[3] = {0};
    const uint32_t width = LM_MIN(factor, finest->width - x0);
    const uint32_t height = LM_MIN(factor, finest->height - y0);
    for (uint32_t y = 0; y < height; y++) {
        const uint8_t *row = pixel_at(finest, x0, y0 + y);
        for (uint32_t i = 0; i < width * 3; i += 3) {
            sums[0] += row[i];
            sums[1] += row[i + 1];
            sums[2] += row[i + 2];
        }
    }
    const uint64_t count = LM_MAX((uint64_t)width * height, 1);
    for (size_t band = 0; band < 3; band++) {
        rgb[band] = (uint8_t)((sums[band] + count / 2) / count);
    }
}

static bool draw_row(const picture *image, uint32_t y)
{
    const uint32_t factor = image->factor;
    for (uint32_t x = 0; x < image->width; x++) {
        if (image->finest) {
            average(image->finest, x * factor, y * factor, factor, pixel_at(image, x, y));
        } else {
            image->options->paint(image->options->context, image->level, x, y,
                                  pixel_at(image, x, y));
        }
    }
    return true;
}

static bool draw(picture *image)
{
    image->width = LM_MAX(image->options->width / image->factor, 1);
    image->height = LM_MAX(image->options->height / image->factor, 1);
    image->rgb = malloc((size_t)image->width * image->height * 3);
    return image->rgb &&
           run_in_parallel(&(loop){.step = draw_row, .picture = image, .count = image->height});
}

static bool has_fault(const picture *image, uint32_t index, slide_fault_kind kind)
{
    const uint32_t columns = lm_ceil_div(image->width, image->options->tile_size);
    for (size_t i = 0; i < image->options->fault_count; i++) {
        const slide_fault *fault = &image->options->faults[i];
        if (fault->kind == kind && fault->level == image->level &&
            fault->column == index % columns && fault->row == index / columns) {
            return true;
        }
    }
    return false;
}

/* Past the picture a tile is black, so that a reader that shows the padding is found out. */
static void cut_tile(const picture *image, uint32_t index, uint8_t *rgb)
{
    const uint32_t size = image->options->tile_size;
    const uint32_t columns = lm_ceil_div(image->width, size);
    const uint32_t x0 = index % columns * size;
    const uint32_t y0 = index / columns * size;
    for (uint32_t y = 0; y < LM_MIN(size, image->height - y0); y++) {
        memcpy(rgb + (size_t)y * size * 3, pixel_at(image, x0, y0 + y),
               (size_t)LM_MIN(size, image->width - x0) * 3);
    }
}

static bool encode_tile(const picture *image, uint32_t index)
{
    if (has_fault(image, index, SLIDE_MISSING)) {
        return true;
    }
    const size_t samples = (size_t)image->options->tile_size * image->options->tile_size * 3;
    uint8_t *rgb = calloc(samples, 1);
    if (!rgb) {
        return false;
    }
    cut_tile(image, index, rgb);
    if (has_fault(image, index, SLIDE_INVERTED)) {
        for (size_t i = 0; i < samples; i++) {
            rgb[i] ^= 0xFF;
        }
    }
    slide_tile *tile = &image->tiles[index];
    const bool ok = slide_encode_tile(image->options, rgb, tile);
    free(rgb);
    if (ok && has_fault(image, index, SLIDE_GARBAGE)) {
        memset(tile->bytes, 0x5A, tile->size);
    }
    if (ok && has_fault(image, index, SLIDE_TRUNCATED)) {
        tile->size = 60;
    }
    return ok;
}

static bool set_fields(TIFF *tiff, const picture *image, uint32_t compression,
                       const char *description)
{
    return TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, image->width) &&
           TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, image->height) &&
           TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 3) &&
           TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
           TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB) &&
           TIFFSetField(tiff, TIFFTAG_COMPRESSION, compression) &&
           TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description);
}

static bool write_tiles(TIFF *tiff, const picture *image, uint32_t count)
{
    const slide_options *options = image->options;
    uint64_t *offsets = NULL;
    bool ok = set_fields(tiff, image, options->compression,
                         image->level ? LIBRARY_LINE "level" : options->description) &&
              TIFFSetField(tiff, TIFFTAG_TILEWIDTH, options->tile_size) &&
              TIFFSetField(tiff, TIFFTAG_TILELENGTH, options->tile_size) &&
              TIFFWriteCheck(tiff, 1, "slide") && TIFFGetField(tiff, TIFFTAG_TILEOFFSETS, &offsets);
    for (uint32_t i = 0; ok && i < count; i++) {
        const slide_tile *tile = &image->tiles[i];
        ok = !tile->size || TIFFWriteRawTile(tiff, i, tile->bytes, (tmsize_t)tile->size) > 0;
        if (has_fault(image, i, SLIDE_BAD_OFFSET)) {
            offsets[i] = UINT32_MAX - 16;
        }
    }
    return ok && TIFFWriteDirectory(tiff);
}

static bool write_level(TIFF *tiff, picture *image)
{
    const uint32_t size = image->options->tile_size;
    const uint32_t count = lm_ceil_div(image->width, size) * lm_ceil_div(image->height, size);
    image->tiles = calloc(count, sizeof *image->tiles);
    if (!image->tiles) {
        return false;
    }
    const bool ok =
        run_in_parallel(&(loop){.step = encode_tile, .picture = image, .count = count}) &&
        write_tiles(tiff, image, count);
    for (uint32_t i = 0; i < count; i++) {
        free(image->tiles[i].bytes);
    }
    free(image->tiles);
    return ok;
}

static bool write_reduced_level(TIFF *tiff, const picture *finest, uint32_t level)
{
    const slide_options *options = finest->options;
    picture image = {.options = options,
                     .finest = options->paint_levels ? NULL : finest,
                     .level = level,
                     .factor = options->factors[level - 1]};
    const bool ok = draw(&image) && write_level(tiff, &image);
    free(image.rgb);
    return ok;
}

/* A thumbnail or a label: a small picture of the slide in one strip. */
static bool write_extra(TIFF *tiff, const picture *finest, uint32_t size, uint32_t subfile_type,
                        const char *description)
{
    picture image = {.options = finest->options,
                     .finest = finest,
                     .factor = lm_ceil_div(LM_MAX(finest->width, finest->height), size)};
    const bool ok =
        draw(&image) && set_fields(tiff, &image, COMPRESSION_LZW, description) &&
        TIFFSetField(tiff, TIFFTAG_SUBFILETYPE, subfile_type) &&
        TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, image.height) &&
        TIFFWriteEncodedStrip(tiff, 0, image.rgb, (tmsize_t)image.width * image.height * 3) > 0 &&
        TIFFWriteDirectory(tiff);
    free(image.rgb);
    return ok;
}

static bool write_directories(TIFF *tiff, const slide_options *options)
{
    picture finest = {.options = options, .factor = 1};
    bool ok = draw(&finest) && write_level(tiff, &finest);
    if (ok && options->thumbnail) {
        ok = write_extra(tiff, &finest, THUMBNAIL_SIZE, 0, LIBRARY_LINE "thumbnail");
    }
    for (uint32_t i = 0; ok && i < SLIDE_MAX_FACTORS && options->factors[i]; i++) {
        ok = write_reduced_level(tiff, &finest, i + 1);
    }
    if (ok && options->label) {
        ok = write_extra(tiff, &finest, LABEL_SIZE, FILETYPE_REDUCEDIMAGE, LIBRARY_LINE "label");
    }
    free(finest.rgb);
    return ok;
}

static slide_options with_defaults(slide_options options)
{
    options.tile_size = options.tile_size ? options.tile_size : 256;
    options.compression = options.compression ? options.compression : SLIDE_RGB;
    options.paint = options.paint ? options.paint : slide_pattern;
    if (!options.resolutions) {
        options.resolutions = LM_MIN(6, 32 - (uint32_t)lm_clz(options.tile_size));
    }
    if (!options.description) {
        options.description = LIBRARY_LINE "generated|AppMag = 20|MPP = 0.5";
    }
    return options;
}

static bool check_options(const slide_options *options, lm_error *error)
{
    const uint64_t pixels = (uint64_t)options->width * options->height;
    if (pixels == 0 || pixels > MAX_PIXELS) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "the size must be 1 to %d pixels", MAX_PIXELS);
    }
    if (options->tile_size % 16 || options->tile_size > MAX_TILE_SIZE) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "the tile size must be a multiple of 16, up to %d",
                       MAX_TILE_SIZE);
    }
    return true;
}

bool slide_write(const char *path, const slide_options *options, lm_error *error)
{
    const slide_options filled = with_defaults(*options);
    if (!check_options(&filled, error)) {
        return false;
    }
    const int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0) {
        return lm_fail(error, LM_ERROR_IO, "cannot create the file: %s", strerror(errno));
    }
    char mode[4];
    snprintf(mode, sizeof mode, "w%c%s", filled.big_endian ? 'b' : 'l', filled.bigtiff ? "8" : "");
    TIFF *tiff = TIFFFdOpen(file, path, mode);
    const bool ok = tiff && write_directories(tiff, &filled);
    if (tiff) {
        TIFFCleanup(tiff);
    }
    if (close(file) != 0 || !ok) {
        return lm_fail(error, LM_ERROR_IO, "cannot encode or write the slide");
    }
    return true;
}
