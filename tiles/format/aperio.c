/* Aperio SVS: a TIFF whose tiled directories are the levels, between a thumbnail and a label. */
#include "tiles/format/tiff_pyramid.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <tiff.h>

enum {
    COMPRESSION_APERIO_YCBCR = 33003,
    COMPRESSION_APERIO_RGB = 33005,
    SUBFILE_MACRO = 9,
};

static bool claims(const lm_tiff *tiff)
{
    const lm_tiff_directory *first = &tiff->directories[0];
    return first->tile_width && strncmp(first->description, "Aperio", 6) == 0;
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* A positive number up to the end of a field, with a decimal point or comma, or else 0. */
static double parse_number(const char *text, locale_t locale)
{
    char digits[64];
    const size_t length = strspn(text, "0123456789.,eE+-");
    const char after = *skip_space(text + length);
    if (length >= sizeof digits || (after != '|' && after != '\0')) {
        return 0;
    }
    memcpy(digits, text, length);
    digits[length] = '\0';
    char *comma = strchr(digits, ',');
    if (comma) {
        *comma = '.';
    }
    char *end;
    const double value = strtod_l(digits, &end, locale);
    return *end == '\0' && isnormal(value) && value > 0 ? value : 0;
}

/* The description is a heading, then "|key = value" fields. The last of a key counts. */
static double find_number(const char *description, const char *key, locale_t locale)
{
    double value = 0;
    for (const char *bar = strchr(description, '|'); bar; bar = strchr(bar + 1, '|')) {
        const char *field = skip_space(bar + 1);
        if (strncasecmp(field, key, strlen(key)) == 0) {
            const char *sign = skip_space(field + strlen(key));
            value = *sign == '=' ? parse_number(skip_space(sign + 1), locale) : value;
        }
    }
    return value;
}

static bool read_scale(lm_image *image, const char *description, lm_error *error)
{
    locale_t locale = newlocale(LC_NUMERIC_MASK, "C", NULL);
    if (!locale) {
        return lm_fail_memory(error);
    }
    image->mpp_x = image->mpp_y = find_number(description, "MPP", locale);
    image->magnification = find_number(description, "AppMag", locale);
    freelocale(locale);
    return true;
}

static bool is_label_or_macro(const lm_tiff_directory *directory)
{
    const char *text = directory->description;
    const char *second_line = skip_space(text + strcspn(text, "\r\n"));
    return directory->subfile_type == SUBFILE_MACRO || strncasecmp(second_line, "label", 5) == 0 ||
           strncasecmp(second_line, "macro", 5) == 0;
}

/* Converters tile labels too, and a label must never be served as a zoom. So a level has to be
 * smaller than the one before and have its shape, within 2% and the rounding of its sides. */
static bool is_next_level(const lm_tiff_directory *directory, const lm_tiff_directory *finer)
{
    if (!directory->tile_width || is_label_or_macro(directory) || directory->width > finer->width ||
        directory->height > finer->height ||
        (directory->width == finer->width && directory->height == finer->height)) {
        return false;
    }
    const double across = (double)directory->width / finer->width;
    const double down = (double)directory->height / finer->height;
    return fabs(across - down) <= 0.02 * across + 2.0 / finer->width + 2.0 / finer->height;
}

static bool choose_colour(lm_tiff_level *level, lm_error *error)
{
    const uint16_t compression = level->directory->compression;
    if (compression == COMPRESSION_APERIO_YCBCR) {
        level->ycc = LM_YCC_UNLESS_MCT;
        level->ycc_reason = "Aperio compression 33003 with no component transform";
    } else if (compression != COMPRESSION_APERIO_RGB) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED,
                       "an Aperio slide with %s tiles (compression %u); only JPEG 2000 tiles "
                       "(33003 and 33005) are supported",
                       lm_tiff_compression_name(compression), compression);
    } else if (level->directory->photometric == PHOTOMETRIC_YCBCR) {
        level->ycc = LM_YCC_UNLESS_MCT;
        level->ycc_reason = "the TIFF tags say YCbCr, and there is no component transform";
    }
    return true;
}

static bool open_slide(lm_image_file *file, const lm_tiff *tiff, lm_error *error)
{
    lm_tiff_level levels[LM_MAX_LEVELS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < tiff->count; i++) {
        if (count > 0 && !is_next_level(&tiff->directories[i], levels[count - 1].directory)) {
            continue;
        }
        if (count == LM_MAX_LEVELS) {
            return lm_fail(error, LM_ERROR_LIMIT, "the slide exceeds the limit of %d levels",
                           LM_MAX_LEVELS);
        }
        levels[count] = (lm_tiff_level){.directory = &tiff->directories[i]};
        if (!choose_colour(&levels[count++], error)) {
            return false;
        }
    }
    file->image.format = "aperio";
    return read_scale(&file->image, tiff->directories[0].description, error) &&
           lm_tiff_pyramid_open(file, levels, count, error);
}

/* One direction of a level. */
typedef struct {
    uint32_t size, tile_size;
} axis;

/* The finer level's tiles below a span. OpenSlide finds them by the rounded ratio of the tile
 * counts, which on small levels misses some that the span really shows, so both kinds count. */
static lm_tile_span span_below(lm_tile_span span, axis coarse, axis fine)
{
    const uint32_t coarse_tiles = lm_ceil_div(coarse.size, coarse.tile_size);
    const uint32_t fine_tiles = lm_ceil_div(fine.size, fine.tile_size);
    const double ratio = round((double)fine_tiles / coarse_tiles);
    /* Fine tiles a coarse pixel. Sizes are rounded, so a pixel's overlap at the ends is none. */
    const double scale = (double)fine.size / coarse.size / fine.tile_size;
    const double first = floor(((double)span.first * coarse.tile_size + 1) * scale);
    const double end = ceil(((double)span.end * coarse.tile_size - 1) * scale);
    return (lm_tile_span){
        (uint32_t)fmin(fmin(first, ratio > 0 ? span.first * ratio : first), fine_tiles),
        span.end == coarse_tiles ? fine_tiles
                                 : (uint32_t)fmin(fmax(end, span.end * ratio), fine_tiles)};
}

/* Scanners that leave a tile out can write garbage into the tiles that cover it at coarser levels,
 * so those count as missing too. */
static bool tile_missing(const lm_image_file *file, uint32_t level, uint32_t column, uint32_t row,
                         bool *missing, lm_error *error)
{
    lm_tile_span columns = {column, column + 1};
    lm_tile_span rows = {row, row + 1};
    while (lm_tiff_pyramid_any_empty(file, level, columns, rows, missing, error)) {
        if (*missing || level == 0) {
            return true;
        }
        const lm_level *coarse = &file->image.levels[level--];
        const lm_level *fine = &file->image.levels[level];
        columns = span_below(columns, (axis){coarse->width, coarse->tile_width},
                             (axis){fine->width, fine->tile_width});
        rows = span_below(rows, (axis){coarse->height, coarse->tile_height},
                          (axis){fine->height, fine->tile_height});
    }
    return false;
}

const lm_file_format lm_aperio_format = {
    .recognise = lm_tiff_recognise,
    .claims = claims,
    .open = open_slide,
    .close = lm_tiff_pyramid_close,
    .cell_layout = lm_tiff_pyramid_cell_layout,
    .read_estimate = lm_tiff_pyramid_read_estimate,
    .read_cells = lm_tiff_pyramid_read_cells,
    .tile_missing = tile_missing,
};
