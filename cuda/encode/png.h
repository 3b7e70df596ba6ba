/* PNG on the device. The filtered bytes are one Deflate block with one Huffman code. Its tokens are
 * literals and runs: matches at distance one. A chunk is a stretch of those bytes, not one of PNG's
 * own chunks, and its bits follow those of the one before without a gap. */
#ifndef LM_CUDA_ENCODE_PNG_H
#define LM_CUDA_ENCODE_PNG_H

#include "render/encode/png.h"

enum {
    LM_PNG_THREADS = 256,
    LM_PNG_SPAN_BYTES = 32, /* a thread's share of a chunk */
    LM_PNG_CHUNK_INPUT = LM_PNG_THREADS * LM_PNG_SPAN_BYTES,

    LM_PNG_SHORTEST_RUN = 3,
    LM_PNG_LONGEST_RUN = 258,
    LM_PNG_RUN_TOKENS = 256, /* the token of the shortest run; literals lie below */
    LM_PNG_TOKENS = 512,
    LM_PNG_LONGEST_CODE = 15,

    /* After IDAT's length and type, and zlib's header. */
    LM_PNG_BLOCK_START = LM_PNG_HEAD_BYTES + 8 + 2,
    /* Adler-32, IDAT's CRC, and IEND. */
    LM_PNG_TAIL_BYTES = 4 + 4 + LM_PNG_CHUNK_BYTES,
    /* The block's header takes at most 74 + 288 * 5 bits, and starts within a word. */
    LM_PNG_HEADER_WORDS = 49,
    /* The words of output that one thread checksums. */
    LM_PNG_CRC_WORDS = 17,
    LM_ADLER_MODULUS = 65521,
};

typedef struct {
    /* Item i moves a CRC past i * LM_PNG_CRC_WORDS words. */
    uint32_t crc_shifts[LM_PNG_THREADS];
} lm_png_constants;

/* Positions count bits from the start of the file. */
typedef struct {
    uint32_t filtered[LM_PNG_CHUNK_INPUT / 4];
    uint16_t counts[LM_PNG_TOKENS];
    uint32_t adler_low, adler_high; /* its terms of the two sums */
    uint32_t start;
    uint32_t shared_word;  /* its bits of the word in which the chunk before it ends */
    uint32_t crc, crc_end; /* of its bits alone, up to that byte of the file */
    uint32_t padding[2];   /* to whole memory sectors */
} lm_png_chunk;

/* A code is its bits, in the order of writing, above eight bits of length. */
typedef struct {
    uint32_t codes[LM_PNG_TOKENS]; /* with the extra bits and the distance */
    uint32_t end_of_block;
    uint32_t header[LM_PNG_HEADER_WORDS]; /* from the word that holds LM_PNG_BLOCK_START */
} lm_png_block;

/* A picture's scratch holds its chunks, then its block. */
LM_INLINE lm_png_block *lm_png_find_block(uint8_t *scratch, uint32_t chunks)
{
    return (lm_png_block *)(scratch + chunks * sizeof(lm_png_chunk));
}

/* CRC-32 is a remainder of polynomials whose constant term is the top bit. The CRC of a message is
 * the sum of those of its parts, each multiplied by x for every bit that follows it. */
LM_INLINE uint32_t lm_crc_times_x(uint32_t crc)
{
    return crc >> 1 ^ (crc & 1) * 0xEDB88320;
}

LM_INLINE uint32_t lm_crc_multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    LM_UNROLL
    for (uint32_t i = 0; i < 32; i++) {
        product ^= a & 0x80000000 >> i ? b : 0;
        b = lm_crc_times_x(b);
    }
    return product;
}

/* The remainder after `bytes` more zeros. */
LM_INLINE uint32_t lm_crc_shift(uint32_t crc, uint32_t bytes)
{
    for (uint32_t power = 0x80000000 >> 8; bytes; bytes /= 2) {
        crc = bytes % 2 ? lm_crc_multiply(crc, power) : crc;
        power = lm_crc_multiply(power, power);
    }
    return crc;
}

LM_INLINE uint32_t lm_crc_add_byte(uint32_t crc, uint32_t byte)
{
    crc ^= byte;
    LM_UNROLL
    for (uint32_t i = 0; i < 8; i++) {
        crc = lm_crc_times_x(crc);
    }
    return crc;
}

#endif
