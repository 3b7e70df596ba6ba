/* One slide tile to a bare JPEG 2000 codestream, as Aperio's scanners write it. */
#ifndef LM_TOOLS_TILE_ENCODER_H
#define LM_TOOLS_TILE_ENCODER_H

#include "tools/slide_writer.h"

typedef struct {
    uint8_t *bytes; /* the caller frees them, after a failure too */
    size_t size;
} slide_tile;

/* `options` has its defaults filled in, and `rgb` is a whole tile. */
bool slide_encode_tile(const slide_options *options, const uint8_t *rgb, slide_tile *tile);

#endif
