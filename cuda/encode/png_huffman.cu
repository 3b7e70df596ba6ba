/* A group makes one picture's Huffman code, with a thread for each symbol. The counts of tokens
 * then say exactly where each chunk's bits go (RFC 1951, 3.2). */
#include "cuda/encode/group.h"

enum {
    DEFLATE_END_OF_BLOCK = 256,
    DEFLATE_SYMBOLS = 286,
    /* One distance is used, but some decoders insist on a complete code. */
    DEFLATE_DISTANCES = 2,
    HUFFMAN_THREADS = DEFLATE_SYMBOLS + DEFLATE_DISTANCES,
    HUFFMAN_HEADER_START = 8 * LM_PNG_BLOCK_START % 32,
    HUFFMAN_LENGTH_CODES = 19,
};

typedef struct {
    uint32_t counts[HUFFMAN_THREADS];
    /* The leaves, lightest first, and then the inner nodes as they are made. */
    uint32_t weights[2 * DEFLATE_SYMBOLS];
    uint16_t parents[2 * DEFLATE_SYMBOLS];
    uint32_t lengths[HUFFMAN_THREADS], symbol_codes[HUFFMAN_THREADS];
    uint32_t token_bits[LM_PNG_TOKENS];
    uint32_t header[LM_PNG_HEADER_WORDS];
} huffman_workspace;

typedef struct {
    uint32_t symbol, extra, extra_bits;
} deflate_token;

LM_INLINE deflate_token deflate_split_token(uint32_t token)
{
    deflate_token split = {token, 0, 0};
    if (token == LM_PNG_TOKENS - 1) {
        split.symbol = DEFLATE_SYMBOLS - 1;
    } else if (token >= LM_PNG_RUN_TOKENS) {
        const uint32_t excess = token - LM_PNG_RUN_TOKENS;
        split.extra_bits = 29 - (uint32_t)lm_clz(excess | 4);
        split.extra = excess & ((1U << split.extra_bits) - 1);
        split.symbol =
            DEFLATE_END_OF_BLOCK + 1 + 4 * split.extra_bits + (excess >> split.extra_bits);
    }
    return split;
}

/* Deflate writes a Huffman code from its top bit, and everything else from the bottom. */
LM_INLINE uint32_t deflate_reverse(uint32_t code, uint32_t length)
{
    uint32_t reversed = 0;
    for (uint32_t i = 0; i < length; i++) {
        reversed = reversed << 1 | (code >> i & 1);
    }
    return reversed;
}

LM_INLINE void huffman_count(huffman_workspace *work, const lm_png_chunk *chunks, uint32_t count)
{
    work->counts[lm_thread()] = lm_thread() == DEFLATE_END_OF_BLOCK;
    lm_sync_group();
    for (uint32_t token = lm_thread(); token < LM_PNG_TOKENS; token += HUFFMAN_THREADS) {
        uint32_t sum = 0;
        for (uint32_t i = 0; i < count; i++) {
            sum += chunks[i].counts[token];
        }
        lm_atomic_add(&work->counts[deflate_split_token(token).symbol], sum);
    }
    lm_sync_group();
}

/* How many of the symbols in use sort before this thread's. */
LM_INLINE uint32_t huffman_rank(const huffman_workspace *work)
{
    const uint32_t own = work->counts[lm_thread()];
    uint32_t rank = 0;
    for (uint32_t symbol = 0; symbol < DEFLATE_SYMBOLS; symbol++) {
        const uint32_t count = work->counts[symbol];
        rank += count != 0 && count < own + (symbol < lm_thread());
    }
    return rank;
}

/* Inner nodes are made in order of weight, so the lightest node heads one of two queues. */
LM_INLINE void huffman_merge(huffman_workspace *work, uint32_t leaves)
{
    uint32_t leaf = 0, inner = leaves;
    for (uint32_t parent = leaves; parent < 2 * leaves - 1; parent++) {
        uint32_t sum = 0;
        LM_UNROLL
        for (uint32_t child = 0; child < 2; child++) {
            const uint32_t leaf_weight = leaf < leaves ? work->weights[leaf] : UINT32_MAX;
            const uint32_t inner_weight = inner < parent ? work->weights[inner] : UINT32_MAX;
            work->parents[leaf_weight <= inner_weight ? leaf++ : inner++] = (uint16_t)parent;
            sum += LM_MIN(leaf_weight, inner_weight);
        }
        work->weights[parent] = sum;
    }
}

/* The length of this thread's code. Rare symbols get a least weight, which doubles until no code is
 * too long. That holds before it reaches 1/1,149 of the total, since a tree of depth 16 weighs at
 * least 2,584 times its lightest leaf. */
LM_INLINE uint32_t huffman_find_length(huffman_workspace *work)
{
    const uint32_t count = work->counts[lm_thread()], rank = huffman_rank(work);
    const uint32_t leaves = lm_group_scan(count != 0, HUFFMAN_THREADS).total;
    const uint32_t total = lm_group_scan(count, HUFFMAN_THREADS).total;
    for (uint32_t least = (total >> LM_PNG_LONGEST_CODE) + 1;; least *= 2) {
        if (count) {
            work->weights[rank] = LM_MAX(count, least);
        }
        lm_sync_group();
        if (lm_thread() == 0) {
            huffman_merge(work, leaves);
        }
        lm_sync_group();
        uint32_t length = 0;
        for (uint32_t node = rank; count && node < 2 * leaves - 2; node = work->parents[node]) {
            length++;
        }
        if (lm_group_scan(length > LM_PNG_LONGEST_CODE, HUFFMAN_THREADS).total == 0) {
            return length;
        }
    }
}

/* The canonical code: what the symbols that sort before this one have used of the code space. */
LM_INLINE uint32_t huffman_find_code(const huffman_workspace *work)
{
    const uint32_t own = work->lengths[lm_thread()];
    uint32_t code = 0;
    for (uint32_t symbol = 0; symbol < DEFLATE_SYMBOLS; symbol++) {
        const uint32_t length = work->lengths[symbol];
        code += length != 0 && length < own + (symbol < lm_thread()) ? 1U << (own - length) : 0;
    }
    return deflate_reverse(code, own);
}

LM_INLINE void huffman_put(uint32_t *words, uint32_t position, uint32_t bits)
{
    const uint64_t shifted = (uint64_t)bits << position % 32;
    lm_atomic_or(&words[position / 32], shifted);
    lm_atomic_or(&words[position / 32 + 1], shifted >> 32);
}

/* The code lengths have a fixed code: one bit for 0, and five for 1 to 16. Returns the bits. */
LM_INLINE uint32_t huffman_write_header(huffman_workspace *work, lm_png_block *block)
{
    const uint32_t thread = lm_thread(), length = work->lengths[thread];
    const uint32_t before_lengths = 17 + 3 * HUFFMAN_LENGTH_CODES;
    if (thread < LM_PNG_HEADER_WORDS) {
        work->header[thread] = 0;
    }
    const lm_group_sums bits = lm_group_scan(length ? 5 : 1, HUFFMAN_THREADS);
    if (thread == 0) {
        /* BFINAL, BTYPE, HLIT, HDIST and HCLEN. */
        huffman_put(work->header, HUFFMAN_HEADER_START,
                    1 | 2 << 1 | (DEFLATE_SYMBOLS - 257) << 3 | (DEFLATE_DISTANCES - 1) << 8 |
                        (HUFFMAN_LENGTH_CODES - 4) << 13);
    }
    /* These come in the order 16, 17, 18, 0, and then the rest. */
    if (thread < HUFFMAN_LENGTH_CODES && thread != 1 && thread != 2) {
        huffman_put(work->header, HUFFMAN_HEADER_START + 17 + 3 * thread, thread == 3 ? 1 : 5);
    }
    if (length) {
        huffman_put(work->header, HUFFMAN_HEADER_START + before_lengths + bits.below,
                    deflate_reverse(15 + length, 5));
    }
    lm_sync_group();
    if (thread < LM_PNG_HEADER_WORDS) {
        block->header[thread] = work->header[thread];
    }
    return before_lengths + bits.total;
}

/* A run ends with the code of distance one, a single zero. */
LM_INLINE void huffman_write_codes(huffman_workspace *work, lm_png_block *block)
{
    for (uint32_t token = lm_thread(); token < LM_PNG_TOKENS; token += HUFFMAN_THREADS) {
        const deflate_token split = deflate_split_token(token);
        const uint32_t length = work->lengths[split.symbol];
        const uint32_t bits = length + split.extra_bits + (token >= LM_PNG_RUN_TOKENS);
        work->token_bits[token] = bits;
        block->codes[token] =
            (work->symbol_codes[split.symbol] | split.extra << length) << 8 | bits;
    }
    if (lm_thread() == DEFLATE_END_OF_BLOCK) {
        block->end_of_block = work->symbol_codes[lm_thread()] << 8 | work->lengths[lm_thread()];
    }
}

/* Returns the position after the last chunk's tokens. */
LM_INLINE uint32_t huffman_place_chunks(const huffman_workspace *work, lm_png_chunk *chunks,
                                        uint32_t count, uint32_t position)
{
    for (uint32_t first = 0; first < count; first += HUFFMAN_THREADS) {
        const uint32_t i = first + lm_thread();
        uint32_t bits = 0;
        if (i < count) {
            for (uint32_t token = 0; token < LM_PNG_TOKENS; token++) {
                bits += chunks[i].counts[token] * work->token_bits[token];
            }
        }
        const lm_group_sums sums = lm_group_scan(bits, HUFFMAN_THREADS);
        if (i < count) {
            chunks[i].start = position + sums.below;
        }
        position += sums.total;
    }
    return position;
}

LM_INLINE void png_huffman(const lm_encode_arguments *arguments)
{
    LM_SHARED huffman_workspace work;
    lm_encode_picture *picture = &arguments->pictures[lm_group()];
    if (picture->item.encoding.format != LM_FORMAT_PNG) {
        return;
    }
    lm_png_chunk *chunks = (lm_png_chunk *)lm_find_scratch(picture);
    lm_png_block *block = lm_png_find_block(lm_find_scratch(picture), picture->chunks);

    huffman_count(&work, chunks, picture->chunks);
    const uint32_t length = huffman_find_length(&work);
    work.lengths[lm_thread()] = lm_thread() < DEFLATE_SYMBOLS ? length : 1;
    lm_sync_group();
    work.symbol_codes[lm_thread()] = huffman_find_code(&work);
    const uint32_t start = 8 * LM_PNG_BLOCK_START + huffman_write_header(&work, block);
    lm_sync_group();
    huffman_write_codes(&work, block);
    lm_sync_group();
    const uint32_t end = huffman_place_chunks(&work, chunks, picture->chunks, start);
    if (lm_thread() == DEFLATE_END_OF_BLOCK) {
        picture->size = lm_ceil_div(end + length, 8) + LM_PNG_TAIL_BYTES;
    }
}

LM_KERNEL(lm_kernel_png_huffman, png_huffman, lm_encode_arguments, HUFFMAN_THREADS, 1440);
