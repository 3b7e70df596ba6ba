/* Lossy WebP, with exact alpha. Only the CPU encodes it. */
#ifndef LM_RENDER_ENCODE_WEBP_H
#define LM_RENDER_ENCODE_WEBP_H

#include "base/error.h"
#include "base/layout.h"

/* Room for the file, and as much again as libwebp allocates for itself. */
size_t lm_webp_scratch_bytes(const lm_layout *layout);

/* The file starts the scratch. */
bool lm_webp_encode(const uint8_t *pixels, const lm_layout *layout, uint32_t quality,
                    uint8_t *scratch, size_t *size, lm_error *error);

#endif
