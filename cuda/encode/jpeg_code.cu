/* A group codes one restart interval into scratch, without byte stuffing. */
#include "cuda/encode/group.h"
#include "cuda/encode/jpeg_blocks.h"

enum {
    JPEG_THREADS = LM_JPEG_CHUNK_BLOCKS,
    JPEG_MAX_MCUS = LM_JPEG_CHUNK_BLOCKS / 3,
    JPEG_CHUNK_QUADS = 128, /* across a chunk's MCUs, side by side, at either sampling */
    JPEG_END_OF_BLOCK = 0x00,
    JPEG_SIXTEEN_ZEROS = 0xF0,
};

typedef struct {
    uint16_t x, y;
} jpeg_origin;

typedef struct {
    jpeg_block blocks[LM_JPEG_CHUNK_BLOCKS];
    jpeg_divisor divisors[2][64];
    uint32_t codes[2][LM_JPEG_CODES];
    jpeg_origin origins[JPEG_MAX_MCUS];
} jpeg_workspace;

typedef struct {
    const uint8_t *pixels;
    uint32_t width, height;
    uint32_t mcus, mcu_blocks;
    bool subsampled;
} jpeg_interval;

/* What a thread has to code. */
typedef struct {
    const int16_t *coefficients;
    const uint32_t *codes;
    uint64_t nonzero;
    int32_t dc_difference;
} jpeg_symbols;

/* Without `words` it only counts. */
typedef struct {
    uint32_t *words;
    uint32_t position, pending;
} jpeg_writer;

LM_INLINE void jpeg_load_tables(jpeg_workspace *work, const lm_jpeg_constants *constants,
                                uint32_t quality)
{
    for (uint32_t i = lm_thread(); i < LM_JPEG_CODES; i += JPEG_THREADS) {
        work->codes[0][i] = constants->codes[0][i];
        work->codes[1][i] = constants->codes[1][i];
    }
    const uint32_t table = lm_thread() / 64, k = lm_thread() % 64;
    if (table < 2) {
        work->divisors[table][k] = jpeg_make_divisor(
            lm_jpeg_scale_quantiser(constants->header.quantisation[table].zigzag[k], quality));
    }
}

LM_INLINE jpeg_interval jpeg_find_interval(jpeg_workspace *work, const lm_encode_item *item,
                                           uint32_t index)
{
    const uint32_t side = lm_jpeg_mcu_side(item->encoding.quality);
    const uint32_t mcu_blocks = lm_jpeg_mcu_blocks(item->encoding.quality);
    const uint32_t width = item->layout.width, height = item->layout.height;
    const uint32_t across = lm_ceil_div(width, side), most = LM_JPEG_CHUNK_BLOCKS / mcu_blocks;
    const uint32_t mcus = LM_MIN(most, across * lm_ceil_div(height, side) - index * most);
    if (lm_thread() < mcus) {
        const uint32_t mcu = index * most + lm_thread();
        work->origins[lm_thread()].x = (uint16_t)(mcu % across * side);
        work->origins[lm_thread()].y = (uint16_t)(mcu / across * side);
    }
    const jpeg_interval interval = {item->pixels, width, height, mcus, mcu_blocks, side > 8};
    lm_assume_global(interval.pixels);
    return interval;
}

/* Converts 4x2 pixels at (x, y) in an MCU. Below the picture each component repeats its own last
 * row, which for subsampled chroma is the mean of the last pair. */
LM_INLINE void jpeg_sample_patch(jpeg_workspace *work, const jpeg_interval *interval, uint32_t mcu,
                                 uint32_t x, uint32_t y)
{
    const uint32_t left = work->origins[mcu].x + x, top = work->origins[mcu].y + y;
    const uint32_t last = interval->height - 1;
    const jpeg_quad upper =
        jpeg_load_quad(interval->pixels, interval->width, left, LM_MIN(top, last & ~1U));
    const jpeg_quad lower =
        jpeg_load_quad(interval->pixels, interval->width, left, LM_MIN(top + 1, last));
    jpeg_block *blocks = work->blocks + mcu * interval->mcu_blocks;
    const uint32_t word = y % 8 * 2 + x % 8 / 4;
    LM_UNROLL
    for (uint32_t c = 0; c < 3; c++) {
        if (c > 0 && interval->subsampled) {
            blocks[3 + c].sample_pairs[y * 2 + x / 4] =
                jpeg_downsample(upper.components[c], lower.components[c]);
        } else {
            jpeg_block *block = blocks + c + y / 8 * 2 + x / 8;
            block->sample_words[word] = top > last ? lower.components[c] : upper.components[c];
            block->sample_words[word + 2] = lower.components[c];
        }
    }
}

/* Neighbouring threads read neighbouring pixels. */
LM_INLINE void jpeg_sample(jpeg_workspace *work, const jpeg_interval *interval)
{
    const uint32_t log_side = interval->subsampled ? 4 : 3;
    const uint32_t patches = JPEG_CHUNK_QUADS << log_side >> 1;
    for (uint32_t patch = lm_thread(); patch < patches; patch += JPEG_THREADS) {
        const uint32_t x = patch % JPEG_CHUNK_QUADS * 4, mcu = x >> log_side;
        if (mcu < interval->mcus) {
            jpeg_sample_patch(work, interval, mcu, x - (mcu << log_side),
                              patch / JPEG_CHUNK_QUADS * 2);
        }
    }
}

/* Whether block `k` of an MCU lies outside the picture. It then repeats the last DC value. */
LM_INLINE bool jpeg_is_filler(const jpeg_workspace *work, const jpeg_interval *interval,
                              uint32_t mcu, uint32_t k)
{
    return interval->subsampled && k < 4 &&
           (work->origins[mcu].x + k % 2 * 8 >= interval->width ||
            work->origins[mcu].y + k / 2 * 8 >= interval->height);
}

/* The DC value of the component's block before block `k` of an MCU. */
LM_INLINE int32_t jpeg_predict(const jpeg_workspace *work, const jpeg_interval *interval,
                               uint32_t mcu, uint32_t k)
{
    const uint32_t luma_blocks = interval->mcu_blocks - 2;
    if (k > 0 && k < luma_blocks) {
        k--;
    } else if (mcu > 0) {
        mcu--;
        k = LM_MAX(k, luma_blocks - 1);
    } else {
        return 0;
    }
    while (jpeg_is_filler(work, interval, mcu, k)) {
        k--;
    }
    return work->blocks[mcu * interval->mcu_blocks + k].coefficients[0];
}

/* Threads past the last block get no codes. */
LM_INLINE jpeg_symbols jpeg_find_symbols(jpeg_workspace *work, const jpeg_interval *interval)
{
    const uint32_t mcu = lm_thread() / interval->mcu_blocks, k = lm_thread() % interval->mcu_blocks;
    const uint32_t table = k >= interval->mcu_blocks - 2;
    const bool present = mcu < interval->mcus;
    const bool visible = present && !jpeg_is_filler(work, interval, mcu, k);
    jpeg_block *block = &work->blocks[lm_thread()];
    jpeg_symbols symbols = {block->coefficients, present ? work->codes[table] : NULL, 0, 0};
    if (visible) {
        symbols.nonzero = jpeg_transform(block, work->divisors[table]);
    }
    lm_sync_group();
    if (visible) {
        symbols.dc_difference = block->coefficients[0] - jpeg_predict(work, interval, mcu, k);
    }
    return symbols;
}

/* From 1 to 31 bits. */
LM_INLINE void jpeg_put(jpeg_writer *writer, uint32_t bits, uint32_t count)
{
    const uint32_t used = writer->position % 32;
    if (writer->words) {
        const uint32_t at_top = bits << (32 - count);
        writer->pending |= at_top >> used;
        if (used + count >= 32) {
            lm_atomic_or(&writer->words[writer->position / 32], writer->pending);
            writer->pending = at_top << (32 - used);
        }
    }
    writer->position += count;
}

LM_INLINE void jpeg_put_code(jpeg_writer *writer, uint32_t code)
{
    jpeg_put(writer, code >> 8, code & 0xFF);
}

/* The code of the value's size, then the value (T.81 F.1.2). */
LM_INLINE void jpeg_put_value(jpeg_writer *writer, const uint32_t *codes_by_size, int32_t value)
{
    const uint32_t size = 31 - (uint32_t)lm_clz(2 * (uint32_t)abs(value) + 1);
    const uint32_t code = codes_by_size[size];
    const uint32_t bits = (uint32_t)(value - (value < 0)) & ((1U << size) - 1);
    jpeg_put(writer, code >> 8 << size | bits, (code & 0xFF) + size);
}

LM_INLINE void jpeg_put_block(jpeg_writer *writer, const jpeg_symbols *symbols)
{
    if (!symbols->codes) {
        return;
    }
    jpeg_put_value(writer, symbols->codes + LM_JPEG_DC_CODES, symbols->dc_difference);
    uint32_t next = 1;
    LM_UNROLL
    for (uint32_t half = 0; half < 64; half += 32) {
        uint32_t left = (uint32_t)((symbols->nonzero & ~(uint64_t)1) >> half);
        for (; left; left &= left - 1) {
            const uint32_t k = half + (uint32_t)lm_ctz(left);
            for (; k - next >= 16; next += 16) {
                jpeg_put_code(writer, symbols->codes[JPEG_SIXTEEN_ZEROS]);
            }
            jpeg_put_value(writer, symbols->codes + 16 * (k - next), symbols->coefficients[k]);
            next = k + 1;
        }
    }
    if (next < 64) {
        jpeg_put_code(writer, symbols->codes[JPEG_END_OF_BLOCK]);
    }
}

/* Counts each block's bits, then writes them where the sums say. Returns the bytes. */
LM_INLINE uint32_t jpeg_pack(const jpeg_symbols *symbols, lm_jpeg_chunk *chunk)
{
    jpeg_writer counter = {NULL, 0, 0};
    jpeg_put_block(&counter, symbols);
    const lm_group_sums bits = lm_group_scan(counter.position, JPEG_THREADS);
    for (uint32_t i = lm_thread(); 32 * i < bits.total; i += JPEG_THREADS) {
        chunk->words[i] = 0;
    }
    lm_sync_group();

    jpeg_writer writer = {chunk->words, bits.below, 0};
    jpeg_put_block(&writer, symbols);
    const uint32_t padding = (8 - bits.total % 8) % 8;
    if (lm_thread() == JPEG_THREADS - 1 && padding) {
        jpeg_put(&writer, (1U << padding) - 1, padding);
    }
    if (writer.pending) {
        lm_atomic_or(&chunk->words[writer.position / 32], writer.pending);
    }
    lm_sync_group();
    return (bits.total + padding) / 8;
}

LM_INLINE void jpeg_code(const lm_encode_arguments *arguments)
{
    LM_SHARED jpeg_workspace work;
    const lm_chunk place = lm_find_chunk(arguments, arguments->jpeg_firsts);
    lm_encode_picture *picture = &arguments->pictures[place.picture];
    lm_jpeg_chunk *chunk = (lm_jpeg_chunk *)lm_find_scratch(picture) + place.index;

    jpeg_load_tables(&work, &arguments->constants->jpeg, picture->item.encoding.quality);
    const jpeg_interval interval = jpeg_find_interval(&work, &picture->item, place.index);
    lm_sync_group();
    jpeg_sample(&work, &interval);
    lm_sync_group();
    const jpeg_symbols symbols = jpeg_find_symbols(&work, &interval);
    const uint32_t bytes = jpeg_pack(&symbols, chunk);

    uint32_t stuffing = 0;
    for (uint32_t i = lm_thread(); 4 * i < bytes; i += JPEG_THREADS) {
        stuffing += lm_jpeg_count_stuffing(chunk->words[i]);
    }
    const uint32_t file_bytes =
        bytes + lm_group_scan(stuffing, JPEG_THREADS).total + LM_JPEG_MARKER_BYTES;
    if (lm_thread() == 0) {
        chunk->bytes = bytes;
        chunk->file_bytes = file_bytes;
        lm_atomic_add(&picture->size, file_bytes + (place.index ? 0 : LM_JPEG_HEADER_BYTES));
    }
}

LM_KERNEL(lm_kernel_jpeg_code, jpeg_code, lm_encode_arguments, JPEG_THREADS, 768);
