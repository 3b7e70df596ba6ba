/* What a picture is turned into. */
#ifndef LM_RENDER_ENCODE_ENCODING_H
#define LM_RENDER_ENCODE_ENCODING_H

#include "base/layout.h"

typedef enum {
    LM_FORMAT_RAW,  /* the pixels as they are */
    LM_FORMAT_JPEG, /* from 8-bit RGB */
    LM_FORMAT_PNG,  /* from 8-bit RGB or RGBA */
    LM_FORMAT_WEBP, /* the same; only the CPU encodes it */
} lm_format;

enum {
    LM_DEFAULT_QUALITY = 85,
    LM_FULL_CHROMA_QUALITY = 90, /* JPEG is 4:4:4 from here, and 4:2:0 below */
    LM_JPEG_MAX_SIDE = 65500,    /* libjpeg's */
};

typedef struct {
    uint8_t format;  /* lm_format */
    uint8_t quality; /* JPEG and WebP: 1 to 100; in a view, 0 where the client named none */
} lm_encoding;

#endif
