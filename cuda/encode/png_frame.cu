/* A group finishes one file: it joins the chunks and their checksums, and writes what surrounds the
 * Deflate block. */
#include "cuda/encode/group.h"

enum {
    FRAME_THREADS = 64,
    PNG_IDAT = 0x49444154,
    PNG_IEND = 0x49454E44,
    ZLIB_HEADER = 0x7801, /* Deflate, a window of 32 KiB, the fastest level */
};

/* Adds `size` bytes, the most significant first. */
LM_INLINE uint32_t png_crc_integer(uint32_t crc, uint32_t value, uint32_t size)
{
    while (size--) {
        crc = lm_crc_add_byte(crc, value >> 8 * size & 0xFF);
    }
    return crc;
}

LM_INLINE uint32_t png_join_adler(const lm_encode_picture *picture)
{
    const lm_png_chunk *chunks = (const lm_png_chunk *)lm_find_scratch(picture);
    uint32_t low = 0, high = 0;
    for (uint32_t i = lm_thread(); i < picture->chunks; i += FRAME_THREADS) {
        low += chunks[i].adler_low;
        high += chunks[i].adler_high;
    }
    /* The low sum starts at one, which the high sum gains at every byte. */
    low = lm_group_scan(low, FRAME_THREADS).total + 1;
    high = lm_group_scan(high, FRAME_THREADS).total +
           (uint32_t)lm_png_filtered_bytes(&picture->item.layout);
    return high % LM_ADLER_MODULUS << 16 | low % LM_ADLER_MODULUS;
}

/* This thread's share of the CRC up to byte `end`. The bytes before the block are one more part. */
LM_INLINE uint32_t png_join_crc(const lm_encode_picture *picture, uint32_t end)
{
    const lm_png_chunk *chunks = (const lm_png_chunk *)lm_find_scratch(picture);
    const uint32_t opening = png_crc_integer(png_crc_integer(~0U, PNG_IDAT, 4), ZLIB_HEADER, 2);
    uint32_t crc = 0;
    for (uint32_t i = lm_thread(); i <= picture->chunks; i += FRAME_THREADS) {
        const bool chunk = i < picture->chunks;
        crc ^= lm_crc_shift(chunk ? chunks[i].crc : opening,
                            end - (chunk ? chunks[i].crc_end : (uint32_t)LM_PNG_BLOCK_START));
    }
    return crc;
}

LM_INLINE void png_frame(const lm_encode_arguments *arguments)
{
    LM_SHARED uint32_t crc;
    const lm_encode_picture *picture = &arguments->pictures[lm_group()];
    if (picture->item.encoding.format != LM_FORMAT_PNG) {
        return;
    }
    const lm_png_chunk *chunks = (const lm_png_chunk *)lm_find_scratch(picture);
    uint8_t *file = lm_find_file(arguments, lm_group());
    const uint32_t block_end = picture->size - LM_PNG_TAIL_BYTES, data_end = block_end + 4;

    for (uint32_t i = lm_thread(); i < picture->chunks; i += FRAME_THREADS) {
        lm_atomic_or((uint32_t *)file + chunks[i].start / 32, chunks[i].shared_word);
    }
    if (lm_thread() < LM_PNG_HEAD_BYTES) {
        file[lm_thread()] = picture->png_head[lm_thread()];
    }
    const uint32_t adler = png_join_adler(picture);
    if (lm_thread() == 0) {
        crc = png_crc_integer(0, adler, 4);
    }
    lm_sync_group();
    lm_atomic_xor(&crc, png_join_crc(picture, data_end));
    lm_sync_group();
    if (lm_thread() == 0) {
        uint8_t *next =
            lm_put_integer(file + LM_PNG_HEAD_BYTES, data_end - (LM_PNG_HEAD_BYTES + 8), 4);
        lm_put_integer(lm_put_integer(next, PNG_IDAT, 4), ZLIB_HEADER, 2);
        next = lm_put_integer(lm_put_integer(file + block_end, adler, 4), ~crc, 4);
        next = lm_put_integer(lm_put_integer(next, 0, 4), PNG_IEND, 4);
        lm_put_integer(next, ~png_crc_integer(~0U, PNG_IEND, 4), 4);
    }
}

LM_KERNEL(lm_kernel_png_frame, png_frame, lm_encode_arguments, FRAME_THREADS, 1024);
