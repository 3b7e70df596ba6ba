#include "render/encode/encode.h"

#include "render/encode/jpeg.h"
#include "render/encode/png.h"
#include "render/encode/webp.h"

static bool check_request(const lm_layout *layout, lm_encoding encoding, lm_error *error)
{
    const bool jpeg = encoding.format == LM_FORMAT_JPEG;
    if (!jpeg && encoding.format != LM_FORMAT_PNG && encoding.format != LM_FORMAT_WEBP) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "only JPEG, PNG and WebP can be encoded");
    }
    if (layout->width == 0 || layout->height == 0) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "cannot encode an empty picture");
    }
    if (layout->type != LM_SAMPLE_U8 || layout->bands != 3 || (jpeg && layout->alpha)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "%s",
                       jpeg ? "JPEG needs 8-bit RGB" : "PNG and WebP need 8-bit RGB or RGBA");
    }
    if (encoding.format != LM_FORMAT_PNG && (encoding.quality < 1 || encoding.quality > 100)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "quality runs from 1 to 100");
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
    case LM_FORMAT_WEBP:
        return lm_webp_scratch_bytes(layout);
    default:
        return 0;
    }
}

static bool encode(const uint8_t *pixels, const lm_layout *layout, lm_encoding encoding,
                   void *scratch, size_t *size, lm_error *error)
{
    switch (encoding.format) {
    case LM_FORMAT_JPEG:
        return lm_jpeg_encode(pixels, layout, encoding.quality, scratch, size, error);
    case LM_FORMAT_WEBP:
        return lm_webp_encode(pixels, layout, encoding.quality, scratch, size, error);
    default:
        return lm_png_encode(pixels, layout, scratch, size, error);
    }
}

const uint8_t *lm_encode(const uint8_t *pixels, const lm_layout *layout, lm_encoding encoding,
                         void *scratch, size_t *size, lm_error *error)
{
    return check_request(layout, encoding, error) &&
                   encode(pixels, layout, encoding, scratch, size, error)
               ? scratch
               : NULL;
}
