#include "decoder/block/block.h"

#include "decoder/block/reference.h"

lm_damage lm_block_decode(const lm_fragment *fragment, const lm_block *block, uint32_t *scratch)
{
    uint8_t state[LM_BLOCK_MAX_STATE_BYTES];
    return lm_block_decode_reference(fragment, block, scratch, state);
}
