/* What the host tells the encoding kernels. A picture is cut into chunks, and a thread group codes
 * one chunk. */
#ifndef LM_CUDA_ENCODE_ARGUMENTS_H
#define LM_CUDA_ENCODE_ARGUMENTS_H

#include "cuda/encode/jpeg.h"
#include "cuda/encode/png.h"
#include "cuda/encode/stage.h"

enum {
    LM_ENCODE_FILE_ALIGNMENT = 4
};

typedef struct {
    lm_jpeg_constants jpeg;
    lm_png_constants png;
} lm_encode_constants;

typedef struct {
    lm_encode_item item;
    uint32_t chunks;
    uint32_t size; /* of the file; the kernels add it up from zero */
    uint8_t png_head[LM_PNG_HEAD_BYTES];
} lm_encode_picture;

typedef struct {
    const lm_encode_constants *constants;
    lm_encode_picture *pictures;
    /* For each picture, how many chunks of that format come before it. */
    uint32_t *jpeg_firsts, *png_firsts;
    uint32_t count;
    lm_encode_result *results;
    uint8_t *output;
} lm_encode_arguments;

#endif
