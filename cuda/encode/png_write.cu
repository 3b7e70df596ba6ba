/* A group codes one chunk straight into its file, and takes the CRC of those bits. The first chunk
 * includes the block's header, and the last its end. */
#include "cuda/encode/png_tokens.h"

enum {
    /* A run takes fewer bits than its bytes would as literals of the longest code. */
    PNG_OUTPUT_WORDS = LM_PNG_HEADER_WORDS + LM_PNG_CHUNK_INPUT * LM_PNG_LONGEST_CODE / 32 + 1
};

typedef struct {
    png_span spans[LM_PNG_THREADS];
    uint32_t codes[LM_PNG_TOKENS];
    uint32_t crc_table[256];
    uint32_t output[PNG_OUTPUT_WORDS];
    uint32_t crc;
} png_workspace;

typedef struct {
    uint32_t *word;
    uint32_t used, pending;
} png_writer;

LM_INLINE void png_put(png_writer *writer, uint32_t code)
{
    const uint32_t bits = code >> 8, used = writer->used;
    writer->pending |= bits << used;
    writer->used += code & 0xFF;
    if (writer->used >= 32) {
        lm_atomic_or(writer->word++, writer->pending);
        writer->pending = bits >> (32 - used);
        writer->used -= 32;
    }
}

LM_INLINE void png_load(png_workspace *work, const lm_png_chunk *chunk, const lm_png_block *block,
                        bool first)
{
    LM_UNROLL
    for (uint32_t word = 0; word < PNG_SPAN_WORDS; word++) {
        const uint32_t i = word * LM_PNG_THREADS + lm_thread();
        work->spans[i / PNG_SPAN_WORDS].words[i % PNG_SPAN_WORDS] = chunk->filtered[i];
    }
    for (uint32_t i = lm_thread(); i < LM_PNG_TOKENS; i += LM_PNG_THREADS) {
        work->codes[i] = block->codes[i];
    }
    for (uint32_t i = lm_thread(); i < PNG_OUTPUT_WORDS; i += LM_PNG_THREADS) {
        work->output[i] = first && i < LM_PNG_HEADER_WORDS ? block->header[i] : 0;
    }
    work->crc_table[lm_thread()] = lm_crc_add_byte(0, lm_thread());
    if (lm_thread() == 0) {
        work->crc = 0;
    }
}

/* Codes the tokens from bit `start` of the output, then `ending`, which may be empty. Returns the
 * words in use. */
LM_INLINE uint32_t png_pack(png_workspace *work, png_tokens tokens, uint32_t start, uint32_t ending)
{
    ending = lm_thread() == LM_PNG_THREADS - 1 ? ending : 0;
    uint32_t bits = ending & 0xFF;
    for (png_tokens ahead = tokens; ahead.next < ahead.end;) {
        bits += work->codes[png_next_token(&ahead)] & 0xFF;
    }
    const lm_group_sums sums = lm_group_scan(bits, LM_PNG_THREADS);
    png_writer writer = {work->output + (start + sums.below) / 32, (start + sums.below) % 32, 0};
    while (tokens.next < tokens.end) {
        png_put(&writer, work->codes[png_next_token(&tokens)]);
    }
    png_put(&writer, ending);
    if (writer.pending) {
        lm_atomic_or(writer.word, writer.pending);
    }
    return lm_ceil_div(start + sums.total, 32);
}

/* Threads share the words from the end, so that each has a fixed number after its own. */
LM_INLINE void png_checksum(png_workspace *work, uint32_t words, const lm_png_constants *constants)
{
    if (lm_thread() * LM_PNG_CRC_WORDS >= words) {
        return;
    }
    const uint32_t end = words - lm_thread() * LM_PNG_CRC_WORDS;
    uint32_t crc = 0;
    for (uint32_t i = end - LM_MIN(end, (uint32_t)LM_PNG_CRC_WORDS); i < end; i++) {
        crc ^= work->output[i];
        LM_UNROLL
        for (uint32_t byte = 0; byte < 4; byte++) {
            crc = crc >> 8 ^ work->crc_table[crc & 0xFF];
        }
    }
    lm_atomic_xor(&work->crc, lm_crc_multiply(crc, constants->crc_shifts[lm_thread()]));
}

LM_INLINE void png_write(const lm_encode_arguments *arguments)
{
    LM_SHARED png_workspace work;
    const lm_chunk place = lm_find_chunk(arguments, arguments->png_firsts);
    const lm_encode_picture *picture = &arguments->pictures[place.picture];
    lm_png_chunk *chunk = (lm_png_chunk *)lm_find_scratch(picture) + place.index;
    const lm_png_block *block = lm_png_find_block(lm_find_scratch(picture), picture->chunks);
    const bool first = place.index == 0, last = place.index + 1 == picture->chunks;
    const uint32_t first_word = first ? LM_PNG_BLOCK_START / 4 : chunk->start / 32;
    const uint32_t start = chunk->start - 32 * first_word;

    png_load(&work, chunk, block, first);
    lm_sync_group();
    const png_tokens tokens =
        png_start_tokens(work.spans, png_remaining_bytes(picture, place.index));
    const uint32_t words = png_pack(&work, tokens, start, last ? block->end_of_block : 0);
    lm_sync_group();

    /* A word is written by the chunk in which it starts. */
    const bool shares = !first && start != 0;
    uint32_t *destination = (uint32_t *)lm_find_file(arguments, place.picture) + first_word;
    for (uint32_t i = shares + lm_thread(); i < words; i += LM_PNG_THREADS) {
        destination[i] = work.output[i];
    }
    png_checksum(&work, words, &arguments->constants->png);
    lm_sync_group();
    if (lm_thread() == 0) {
        chunk->shared_word = shares ? work.output[0] : 0;
        chunk->crc = work.crc;
        chunk->crc_end = 4 * (first_word + words);
    }
}

LM_KERNEL(lm_kernel_png_write, png_write, lm_encode_arguments, LM_PNG_THREADS, 1536);
