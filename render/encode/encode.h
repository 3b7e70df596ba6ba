/* The CPU's encoders. */
#ifndef LM_RENDER_ENCODE_ENCODE_H
#define LM_RENDER_ENCODE_ENCODE_H

#include "base/error.h"
#include "render/encode/encoding.h"

/* The scratch that lm_encode needs; it has room for the largest possible result. */
size_t lm_encode_scratch_bytes(const lm_layout *layout, lm_encoding encoding);

/* Encodes JPEG, PNG or WebP on the calling thread. The result lies in `scratch`, which is aligned
 * to 32 bytes. Returns NULL on failure. */
const uint8_t *lm_encode(const uint8_t *pixels, const lm_layout *layout, lm_encoding encoding,
                         void *scratch, size_t *size, lm_error *error);

#endif
