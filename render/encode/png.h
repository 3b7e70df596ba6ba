/* The frame of a PNG file, on which both backends agree, and the CPU's encoder. */
#ifndef LM_RENDER_ENCODE_PNG_H
#define LM_RENDER_ENCODE_PNG_H

#include "base/error.h"
#include "base/layout.h"

enum {
    LM_PNG_HEAD_BYTES = 33,  /* the signature and IHDR */
    LM_PNG_CHUNK_BYTES = 12, /* a chunk's length, type and CRC */
    LM_PNG_FILTER_UP = 2,
    LM_PNG_FILTER_PAETH = 4,
};

/* Every row with its filter type before it: what Deflate is given. */
LM_INLINE size_t lm_png_filtered_bytes(const lm_layout *layout)
{
    return lm_layout_bytes(layout) + layout->height;
}

void lm_png_write_head(const lm_layout *layout, uint8_t head[LM_PNG_HEAD_BYTES]);

size_t lm_png_scratch_bytes(const lm_layout *layout);

/* Writes the file to the start of `scratch`. */
bool lm_png_encode(const uint8_t *pixels, const lm_layout *layout, uint8_t *scratch, size_t *size,
                   lm_error *error);

#endif
