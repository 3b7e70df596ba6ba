#include "render/encode/webp.h"

#include <webp/encode.h>

enum {
    /* From 0 to 6. The default, 4, takes over twice the time to save a few percent on tissue. */
    EFFORT = 2,
    MACROBLOCK = 16,
    HEADER_BYTES = 4096,
    /* Noise at quality 100 takes under 3 bytes a pixel, and the encoder's planes about as many. */
    BYTES_A_PIXEL = 8,
};

typedef struct {
    uint8_t *bytes;
    size_t size, room;
} webp_file;

size_t lm_webp_scratch_bytes(const lm_layout *layout)
{
    return HEADER_BYTES + BYTES_A_PIXEL * lm_align(layout->width, MACROBLOCK) *
                              lm_align(layout->height, MACROBLOCK);
}

static int append(const uint8_t *bytes, size_t size, const WebPPicture *picture)
{
    webp_file *file = picture->custom_ptr;
    if (size > file->room - file->size) {
        return false;
    }
    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
    return true;
}

static bool compress(const uint8_t *pixels, const lm_layout *layout, const WebPConfig *config,
                     WebPPicture *picture)
{
    picture->width = (int)layout->width;
    picture->height = (int)layout->height;
    return (layout->alpha ? WebPPictureImportRGBA
                          : WebPPictureImportRGB)(picture, pixels, (int)lm_layout_pitch(layout)) &&
           WebPEncode(config, picture);
}

bool lm_webp_encode(const uint8_t *pixels, const lm_layout *layout, uint32_t quality,
                    uint8_t *scratch, size_t *size, lm_error *error)
{
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigInit(&config) || !WebPPictureInit(&picture)) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED, "libwebp is not the version built against");
    }
    config.quality = (float)quality;
    config.method = EFFORT;
    webp_file file = {.room = lm_webp_scratch_bytes(layout)};
    file.bytes = scratch;
    picture.writer = append;
    picture.custom_ptr = &file;
    const bool done = compress(pixels, layout, &config, &picture);
    const WebPEncodingError code = picture.error_code;
    WebPPictureFree(&picture);
    *size = file.size;
    return done ||
           lm_fail(error,
                   code <= VP8_ENC_ERROR_BITSTREAM_OUT_OF_MEMORY ? LM_ERROR_BUSY : LM_ERROR_LIMIT,
                   "cannot encode WebP: libwebp returned %d", code);
}
