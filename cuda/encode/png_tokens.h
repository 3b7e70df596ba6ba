/* Reads a chunk's filtered bytes as tokens, a span of them in each thread. A token belongs to the
 * thread in whose span it starts, and a run ends where its chunk does. */
#ifndef LM_CUDA_ENCODE_PNG_TOKENS_H
#define LM_CUDA_ENCODE_PNG_TOKENS_H

#include "cuda/encode/group.h"

enum {
    PNG_SPAN_WORDS = LM_PNG_SPAN_BYTES / 4
};

/* The spare word keeps the threads of a warp in different banks. */
typedef union {
    uint32_t words[PNG_SPAN_WORDS + 1];
    uint8_t bytes[LM_PNG_SPAN_BYTES];
} png_span;

/* Every span's changes, and for each warp the lanes that have any. */
typedef struct {
    uint32_t spans[LM_PNG_THREADS];
    uint32_t lanes[LM_PNG_THREADS / LM_WARP];
} png_changes;

typedef struct {
    const png_span *span;
    uint32_t changes;       /* a bit for each byte that does not repeat the one before it */
    uint32_t repeats_after; /* in the spans that follow */
    uint32_t next, end;
} png_tokens;

LM_INLINE uint32_t png_find_changes(const png_span *span, uint32_t word_before)
{
    uint32_t changes = 0;
    LM_UNROLL
    for (uint32_t i = 0; i < PNG_SPAN_WORDS; i++) {
        const uint32_t word = span->words[i];
        const uint32_t differences = word ^ (word << 8 | word_before >> 24);
        const uint32_t tops =
            (((differences & 0x7F7F7F7F) + 0x7F7F7F7F) | differences) & 0x80808080;
        /* The product gathers the four top bits. */
        changes |= tops * 0x00204081 >> 28 << 4 * i;
        word_before = word;
    }
    return changes;
}

/* How many bytes from the next one repeat the byte before them. */
LM_INLINE uint32_t png_count_repeats(const png_tokens *tokens)
{
    const uint32_t changes = tokens->changes >> tokens->next;
    return changes ? (uint32_t)lm_ctz(changes)
                   : LM_PNG_SPAN_BYTES - tokens->next + tokens->repeats_after;
}

/* The repeats that reach this span from those before it. The first span always has a change. */
LM_INLINE uint32_t png_repeats_before(const png_changes *chunk)
{
    if (lm_thread() == 0) {
        return 0;
    }
    uint32_t warp = lm_thread() / LM_WARP;
    uint32_t lanes = chunk->lanes[warp] & ((1U << lm_lane()) - 1);
    while (!lanes) {
        lanes = chunk->lanes[--warp];
    }
    const uint32_t span = warp * LM_WARP + 31 - (uint32_t)lm_clz(lanes);
    return (lm_thread() - span - 1) * LM_PNG_SPAN_BYTES + (uint32_t)lm_clz(chunk->spans[span]);
}

LM_INLINE uint32_t png_repeats_after(const png_changes *chunk)
{
    uint32_t warp = lm_thread() / LM_WARP;
    uint32_t lanes = chunk->lanes[warp] & ~1U << lm_lane();
    while (!lanes && ++warp < LM_COUNT(chunk->lanes)) {
        lanes = chunk->lanes[warp];
    }
    const uint32_t span = warp * LM_WARP + (lanes ? (uint32_t)lm_ctz(lanes) : 0);
    return (span - lm_thread() - 1) * LM_PNG_SPAN_BYTES +
           (lanes ? (uint32_t)lm_ctz(chunk->spans[span]) : 0);
}

/* Every thread calls it once, after all spans are filled. `remaining` counts the filtered bytes
 * from the start of the chunk to the end of the picture. */
LM_INLINE png_tokens png_start_tokens(const png_span *spans, uint32_t remaining)
{
    LM_SHARED png_changes chunk;
    const uint32_t thread = lm_thread();
    png_tokens tokens = {&spans[thread], 0, 0, 0, 0};
    tokens.end = (uint32_t)lm_clamp((int32_t)remaining - (int32_t)thread * LM_PNG_SPAN_BYTES, 0,
                                    LM_PNG_SPAN_BYTES);
    const uint32_t word_before = thread ? spans[thread - 1].words[PNG_SPAN_WORDS - 1] : 0;
    tokens.changes = png_find_changes(tokens.span, word_before) | (thread == 0) |
                     (tokens.end < LM_PNG_SPAN_BYTES ? ~0U << tokens.end : 0);
    const uint32_t changing_lanes = lm_ballot(tokens.changes != 0);
    chunk.spans[thread] = tokens.changes;
    if (lm_lane() == 0) {
        chunk.lanes[thread / LM_WARP] = changing_lanes;
    }
    lm_sync_group();
    tokens.repeats_after = png_repeats_after(&chunk);

    /* Skip what a run from an earlier span covers. */
    const uint32_t begun = png_repeats_before(&chunk) % LM_PNG_LONGEST_RUN;
    const uint32_t run = LM_MIN(begun + png_count_repeats(&tokens), (uint32_t)LM_PNG_LONGEST_RUN);
    tokens.next = begun && run >= LM_PNG_SHORTEST_RUN ? run - begun : 0;
    return tokens;
}

/* While `next` is below `end`. */
LM_INLINE uint32_t png_next_token(png_tokens *tokens)
{
    const uint32_t run = LM_MIN(png_count_repeats(tokens), (uint32_t)LM_PNG_LONGEST_RUN);
    const uint32_t literal = tokens->span->bytes[tokens->next];
    tokens->next += run < LM_PNG_SHORTEST_RUN ? 1 : run;
    return run < LM_PNG_SHORTEST_RUN ? literal : LM_PNG_RUN_TOKENS + run - LM_PNG_SHORTEST_RUN;
}

LM_INLINE uint32_t png_remaining_bytes(const lm_encode_picture *picture, uint32_t chunk)
{
    return (uint32_t)lm_png_filtered_bytes(&picture->item.layout) - chunk * LM_PNG_CHUNK_INPUT;
}

#endif
