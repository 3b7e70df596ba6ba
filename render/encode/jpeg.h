/* The shape of a baseline JPEG, on which both backends agree, and the CPU's encoder. */
#ifndef LM_RENDER_ENCODE_JPEG_H
#define LM_RENDER_ENCODE_JPEG_H

#include "base/error.h"
#include "render/encode/encoding.h"

#include <stdio.h>

enum {
    /* The most that a block codes to, before byte stuffing. The DCT keeps a block's energy, so its
     * coefficients have a root mean square of at most 128. With the codes of T.81 Annex K they
     * cost most when all are 128: 18 bits each, or 145 bytes with the DC difference. The rest
     * covers rounding. */
    LM_JPEG_BLOCK_BYTES = 152,
    /* From SOI to the end of SOS, with the tables of Annex K and a DRI segment. */
    LM_JPEG_HEADER_BYTES = 629,
};

/* Pixels along a side of a minimum coded unit. */
LM_INLINE uint32_t lm_jpeg_mcu_side(uint32_t quality)
{
    return quality < LM_FULL_CHROMA_QUALITY ? 16 : 8;
}

LM_INLINE uint32_t lm_jpeg_mcu_blocks(uint32_t quality)
{
    return quality < LM_FULL_CHROMA_QUALITY ? 6 : 3;
}

LM_INLINE size_t lm_jpeg_blocks(const lm_layout *layout, uint32_t quality)
{
    const uint32_t side = lm_jpeg_mcu_side(quality);
    return (size_t)lm_ceil_div(layout->width, side) * lm_ceil_div(layout->height, side) *
           lm_jpeg_mcu_blocks(quality);
}

/* No file is larger, even if every byte is stuffed. */
LM_INLINE size_t lm_jpeg_bound(const lm_layout *layout, uint32_t quality)
{
    return LM_JPEG_HEADER_BYTES + lm_jpeg_blocks(layout, quality) * LM_JPEG_BLOCK_BYTES * 2;
}

/* Writes the file to `file`, which holds lm_jpeg_bound bytes. */
bool lm_jpeg_encode(const uint8_t *pixels, const lm_layout *layout, uint32_t quality, uint8_t *file,
                    size_t *size, lm_error *error);

/* The same a row at a time, for a picture of any size. The last row ends the file. */
typedef struct lm_jpeg_stream lm_jpeg_stream;

lm_jpeg_stream *lm_jpeg_stream_begin(FILE *file, const lm_layout *layout, uint32_t quality,
                                     lm_error *error);
bool lm_jpeg_stream_write(lm_jpeg_stream *stream, const uint8_t *row, lm_error *error);
void lm_jpeg_stream_destroy(lm_jpeg_stream *stream);

#endif
