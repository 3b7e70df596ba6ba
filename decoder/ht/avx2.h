#ifndef LM_DECODER_HT_AVX2_H
#define LM_DECODER_HT_AVX2_H

#include "decoder/plan.h"

/* lm_ht_decode_cleanup where lm_cpu_has_avx2() holds. It gives up, with false, on a damaged block
 * and on one whose samples are longer than 16 bits. */
bool lm_ht_cleanup_avx2(const lm_block *block, const uint8_t *bytes, uint32_t length,
                        uint32_t *origin);

#endif
