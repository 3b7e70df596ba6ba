/* A group filters one chunk into scratch, counts its tokens and sums its bytes for Adler-32. */
#include "cuda/encode/png_tokens.h"

#include <stdlib.h>

enum {
    PNG_FILTER_BATCH = 4 /* bytes whose loads a thread has in flight together */
};

LM_INLINE int32_t png_paeth(int32_t left, int32_t above, int32_t corner)
{
    const int32_t to_left = abs(above - corner), to_above = abs(left - corner);
    const int32_t to_corner = abs(left + above - 2 * corner);
    const int32_t other = to_above <= to_corner ? above : corner;
    return to_left <= LM_MIN(to_above, to_corner) ? left : other;
}

/* Column 0 holds the filter type. Past the last row come zeros. */
LM_INLINE uint8_t png_filter_byte(const lm_encode_item *item, uint32_t column, uint32_t row)
{
    const uint32_t step = 3U + item->layout.alpha, pitch = item->layout.width * step;
    const uint32_t at = row * pitch + column - 1;
    const bool inside = row < item->layout.height, has_left = inside && column > step;
    const int32_t sample = inside && column ? item->pixels[at] : 0;
    const int32_t left = has_left ? item->pixels[at - step] : 0;
    const int32_t above = inside && column && row ? item->pixels[at - pitch] : 0;
    const int32_t corner = has_left && row ? item->pixels[at - pitch - step] : 0;
    return (uint8_t)(inside && column == 0 ? LM_PNG_FILTER_PAETH
                                           : sample - png_paeth(left, above, corner));
}

/* Neighbouring threads read neighbouring bytes. */
LM_INLINE void png_filter_chunk(lm_encode_item item, uint32_t chunk, png_span *spans)
{
    lm_assume_global(item.pixels);
    const uint32_t columns = (uint32_t)lm_layout_pitch(&item.layout) + 1;
    const uint32_t first = chunk * LM_PNG_CHUNK_INPUT + lm_thread();
    uint32_t row = first / columns, column = first % columns;
    png_span *span = spans + lm_thread() / LM_PNG_SPAN_BYTES;
    for (uint32_t done = 0; done < LM_PNG_SPAN_BYTES; done += PNG_FILTER_BATCH) {
        uint8_t bytes[PNG_FILTER_BATCH];
        LM_UNROLL
        for (uint32_t i = 0; i < PNG_FILTER_BATCH; i++) {
            bytes[i] = png_filter_byte(&item, column, row);
            column += LM_PNG_THREADS % columns;
            row += LM_PNG_THREADS / columns + (column >= columns);
            column -= column >= columns ? columns : 0;
        }
        LM_UNROLL
        for (uint32_t i = 0; i < PNG_FILTER_BATCH; i++) {
            span[(done + i) * (LM_PNG_THREADS / LM_PNG_SPAN_BYTES)]
                .bytes[lm_thread() % LM_PNG_SPAN_BYTES] = bytes[i];
        }
    }
}

/* A byte counts once in the low sum, and in the high one once for each byte from it to the end. */
LM_INLINE void png_sum_bytes(const png_span *span, uint32_t remaining, lm_png_chunk *chunk)
{
    uint32_t low = 0, high = 0;
    LM_UNROLL
    for (uint32_t i = 0; i < LM_PNG_SPAN_BYTES; i++) {
        low += span->words[i / 4] >> 8 * (i % 4) & 0xFF;
        high += low;
    }
    const uint32_t after = remaining + LM_ADLER_MODULUS - (lm_thread() + 1) * LM_PNG_SPAN_BYTES;
    high = (high + after % LM_ADLER_MODULUS * low) % LM_ADLER_MODULUS;
    low = lm_group_scan(low, LM_PNG_THREADS).total;
    high = lm_group_scan(high, LM_PNG_THREADS).total;
    if (lm_thread() == 0) {
        chunk->adler_low = low % LM_ADLER_MODULUS;
        chunk->adler_high = high % LM_ADLER_MODULUS;
    }
}

LM_INLINE void png_filter(const lm_encode_arguments *arguments)
{
    LM_SHARED png_span spans[LM_PNG_THREADS];
    LM_SHARED uint32_t counts[LM_PNG_TOKENS];
    const lm_chunk place = lm_find_chunk(arguments, arguments->png_firsts);
    const lm_encode_picture *picture = &arguments->pictures[place.picture];
    lm_png_chunk *chunk = (lm_png_chunk *)lm_find_scratch(picture) + place.index;
    const uint32_t remaining = png_remaining_bytes(picture, place.index);

    for (uint32_t i = lm_thread(); i < LM_PNG_TOKENS; i += LM_PNG_THREADS) {
        counts[i] = 0;
    }
    png_filter_chunk(picture->item, place.index, spans);
    lm_sync_group();
    for (uint32_t i = lm_thread(); i < LM_COUNT(chunk->filtered); i += LM_PNG_THREADS) {
        chunk->filtered[i] = spans[i / PNG_SPAN_WORDS].words[i % PNG_SPAN_WORDS];
    }
    png_sum_bytes(&spans[lm_thread()], remaining, chunk);
    for (png_tokens tokens = png_start_tokens(spans, remaining); tokens.next < tokens.end;) {
        lm_atomic_add(&counts[png_next_token(&tokens)], 1);
    }
    lm_sync_group();
    for (uint32_t i = lm_thread(); i < LM_PNG_TOKENS; i += LM_PNG_THREADS) {
        chunk->counts[i] = (uint16_t)counts[i];
    }
}

LM_KERNEL(lm_kernel_png_filter, png_filter, lm_encode_arguments, LM_PNG_THREADS, 1536);
