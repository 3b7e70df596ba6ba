/* The verdicts on a Part 1 code-block, shared by all its decoders (docs/damage.md).
 *
 * A decoder runs every pass whatever it finds. It asks lm_segmentation_damage after each cleanup
 * pass of a block with that style, asks lm_segment_damage after each segment, and returns the
 * largest answer. */
#ifndef LM_DECODER_BLOCK_DAMAGE_H
#define LM_DECODER_BLOCK_DAMAGE_H

#include "decoder/block/tables.h"

/* Where a decoder stands after the last pass of a segment. */
typedef struct {
    uint32_t index;  /* of the segment in its block, from 0 */
    uint32_t passes; /* how many the block has run, this segment's included */
    /* lm_segment_bits, less the bits used. The MQ decoder uses one for each shift in RENORMD, and
     * none in INITDEC; a raw pass uses one for each decision. Negative if the bytes ran out. */
    int32_t spare_bits;
    /* Chigh of T.800 C.3.2: the code value's 16 bits above the base of the interval. Ignored for
     * raw segments. */
    uint32_t code;
} lm_segment_end;

/* The bits that a segment holds: 8 a byte, less 1 for each 0xFF that is not its last byte. */
LM_INLINE int32_t lm_segment_bits(const uint8_t *bytes, uint32_t length)
{
    uint32_t bits = 8 * length;
    for (uint32_t i = 1; i < length; i++) {
        bits -= bytes[i - 1] == 0xFF;
    }
    return (int32_t)bits;
}

/* `symbol` is the four decisions that end a cleanup pass, the first in bit 3 (T.800 D.5). */
LM_INLINE lm_damage lm_segmentation_damage(uint32_t symbol)
{
    return symbol == 0xA ? LM_INTACT : LM_DAMAGE_SEGMENTATION;
}

/* The encoder writes the base of its interval, cut at the first byte boundary that covers the bits
 * used, and drops a last 0xFF (T.800 D.4.2). So the code exceeds the base only after that cut. */
LM_INLINE bool lm_mq_ends_predictably(const lm_segment_end *end)
{
    const int32_t spare = end->spare_bits < 0 ? end->spare_bits + 8 : end->spare_bits;
    return spare >= 0 && spare < 8 && end->code >> (15 - spare) == 0;
}

LM_INLINE lm_damage lm_segment_damage(const lm_fragment *fragment, const lm_block *block,
                                      const lm_segment_end *end)
{
    (void)fragment;
    const bool terminated =
        (block->style & LM_STYLE_TERMINATE) || end->index + 1 < block->segment_count;
    if ((block->style & LM_STYLE_PREDICTABLE) && terminated &&
        !lm_pass_is_raw(block, end->passes - 1) && !lm_mq_ends_predictably(end)) {
        return LM_DAMAGE_TERMINATION;
    }
    return LM_INTACT;
}

#endif
