#include "decoder/ht/ht.h"

#include "decoder/ht/reference.h"

lm_damage lm_ht_decode(const lm_fragment *fragment, const lm_block *block, uint32_t *scratch)
{
    uint32_t state[LM_HT_MAX_STATE_BYTES / sizeof(uint32_t)];
    return lm_ht_decode_reference(fragment, block, scratch, (uint8_t *)state);
}
