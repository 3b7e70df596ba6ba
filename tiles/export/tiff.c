/* Uncompressed strips, as BigTIFF where 4 GiB would not hold them. */
#include "tiles/export/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <tiffio.h>

enum {
    STRIP_BYTES = 256 << 10
};

#define MAX_CLASSIC_BYTES 4000000000U

typedef struct {
    TIFF *tiff;
    uint32_t height;
    lm_error problem; /* libtiff's last word */
} tiff_writer;

__attribute__((format(printf, 4, 0))) static int
keep_problem(TIFF *tiff, void *context, const char *module, const char *format, va_list arguments)
{
    (void)tiff;
    (void)module;
    lm_error *problem = context;
    const int cause = errno;
    vsnprintf(problem->message, sizeof problem->message, format, arguments);
    errno = cause;
    return 1;
}

/* libtiff words a full disk as a "write error", so the system's reason comes first. */
static bool fail(const tiff_writer *writer, lm_error *error)
{
    return errno
               ? lm_fail_write(error)
               : lm_fail(error, LM_ERROR_IO, "cannot write the TIFF: %s", writer->problem.message);
}

static bool set_extra_samples(TIFF *tiff, const lm_layout *layout, uint32_t colours)
{
    const uint32_t count = layout->bands + layout->alpha - colours;
    if (count == 0) {
        return true;
    }
    uint16_t *kinds = calloc(count, sizeof *kinds);
    if (kinds && layout->alpha) {
        kinds[count - 1] = EXTRASAMPLE_UNASSALPHA;
    }
    const bool ok = kinds && TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, kinds);
    free(kinds);
    return ok;
}

static bool set_resolution(TIFF *tiff, const lm_export_picture *picture)
{
    return picture->mpp_x <= 0 || picture->mpp_y <= 0 ||
           (TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER) &&
            TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1e4 / picture->mpp_x) &&
            TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1e4 / picture->mpp_y));
}

static bool set_tags(TIFF *tiff, const lm_export_picture *picture)
{
    const lm_layout *layout = &picture->layout;
    const int integer =
        lm_sample_is_signed_integer(layout->type) ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
    const uint32_t rows = (uint32_t)(STRIP_BYTES / lm_layout_pitch(layout)) + 1;
    return TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, layout->width) &&
           TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, layout->height) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, layout->bands + layout->alpha) &&
           TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * lm_sample_bytes(layout->type)) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                        layout->type == LM_SAMPLE_F32 ? SAMPLEFORMAT_IEEEFP : integer) &&
           TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
                        picture->is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK) &&
           TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
           TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, LM_MIN(rows, layout->height)) &&
           set_extra_samples(tiff, layout, picture->is_rgb ? 3 : 1) &&
           set_resolution(tiff, picture);
}

static bool begin(void *state, const lm_export_picture *picture, lm_outputs *outputs,
                  lm_error *error)
{
    tiff_writer *writer = state;
    writer->height = picture->layout.height;
    FILE *file = lm_outputs_add(outputs, picture->target, error);
    if (!file) {
        return false;
    }
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) {
        return lm_fail_memory(error);
    }
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_problem, &writer->problem);
    TIFFOpenOptionsSetWarningHandlerExtR(options, keep_problem, &writer->problem);
    const bool is_big = lm_layout_bytes(&picture->layout) > MAX_CLASSIC_BYTES;
    errno = 0;
    writer->tiff = TIFFFdOpenExt(fileno(file), "output", is_big ? "w8" : "w", options);
    TIFFOpenOptionsFree(options);
    return (writer->tiff && set_tags(writer->tiff, picture)) || fail(writer, error);
}

/* libtiff changes a row only to swap its bytes or apply a predictor, and we ask for neither. */
static bool write_row(void *state, const uint8_t *row, uint32_t y, lm_error *error)
{
    const tiff_writer *writer = state;
    errno = 0;
    return (TIFFWriteScanline(writer->tiff, (void *)row, y, 0) == 1 &&
            (y + 1 < writer->height || TIFFFlush(writer->tiff))) ||
           fail(writer, error);
}

static void destroy(void *state)
{
    const tiff_writer *writer = state;
    if (writer->tiff) {
        TIFFCleanup(writer->tiff);
    }
}

const lm_writer lm_tiff_writer = {false, sizeof(tiff_writer), begin, write_row, destroy};
