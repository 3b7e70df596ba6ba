/* One group gives every file its place in the output. */
#include "cuda/encode/group.h"

enum {
    PLACE_THREADS = 256
};

LM_INLINE void place_files(const lm_encode_arguments *arguments)
{
    uint32_t offset = 0;
    for (uint32_t first = 0; first < arguments->count; first += PLACE_THREADS) {
        const uint32_t i = first + lm_thread();
        const uint32_t size = i < arguments->count ? arguments->pictures[i].size : 0;
        const lm_group_sums sums =
            lm_group_scan((uint32_t)lm_align(size, LM_ENCODE_FILE_ALIGNMENT), PLACE_THREADS);
        if (i < arguments->count) {
            arguments->results[i].offset = offset + sums.below;
            arguments->results[i].size = size;
        }
        offset += sums.total;
    }
}

LM_KERNEL(lm_kernel_place_files, place_files, lm_encode_arguments, PLACE_THREADS, PLACE_THREADS);
