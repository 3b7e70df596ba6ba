/* What clients are told about an image. It is an allow-list: no free text from the file. */
#ifndef LM_SERVER_METADATA_H
#define LM_SERVER_METADATA_H

#include "tiles/image.h"

#include <jansson.h>

/* Changes with anything that changes the image's pixels: the file, its colour, the release. */
uint64_t lm_served_version(const lm_image *image);

typedef struct {
    char digits[17];
} lm_hex;

lm_hex lm_hex_of(uint64_t value);

/* A JSON string: `before`, the encoded id, and `after`. NULL without memory. */
json_t *lm_image_url(const char *before, const char *id, const char *after);

/* NULL without memory. */
json_t *lm_metadata(const lm_image *image);

#endif
