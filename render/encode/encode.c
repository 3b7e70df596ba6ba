#include "render/encode/encode.h"

#include "render/encode/jpeg.h"
#include "render/encode/png.h"

static bool check_request(const lm_layout *layout, lm_encoding encoding, lm_error *error)
{
    const bool jpeg = encoding.format == LM_FORMAT_JPEG;
    if (!jpeg && encoding.format != LM_FORMAT_PNG) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "only JPEG and PNG can be encoded");
    }
    if (layout->width == 0 || layout->height == 0) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "cannot encode an empty picture");
    }
    if (layout->type != LM_SAMPLE_U8 || layout->bands != 3 || (jpeg && layout->alpha)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "%s",
                       jpeg ? "JPEG needs 8-bit RGB" : "PNG needs 8-bit RGB or RGBA");
    }
    if (jpeg && (encoding.quality < 1 || encoding.quality > 100)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "JPEG quality runs from 1 to 100");
    }
    return true;
}

size_t lm_encode_scratch_bytes(const lm_layout *layout, lm_encoding encoding)
{
    switch (encoding.format) {
    case LM_FORMAT_JPEG:
        return lm_jpeg_bound(layout, encoding.quality);
    case LM_FORMAT_PNG:
        return lm_png_scratch_bytes(layout);
    default:
        return 0;
    }
}

const uint8_t *lm_encode(const uint8_t *pixels, const lm_layout *layout, lm_encoding encoding,
                         void *scratch, size_t *size, lm_error *error)
{
    if (!check_request(layout, encoding, error)) {
        return NULL;
    }
    const bool done = encoding.format == LM_FORMAT_JPEG
                          ? lm_jpeg_encode(pixels, layout, encoding.quality, scratch, size, error)
                          : lm_png_encode(pixels, layout, scratch, size, error);
    return done ? scratch : NULL;
}
