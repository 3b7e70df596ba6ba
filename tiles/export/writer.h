/* A file format that takes its pixels a row at a time. */
#ifndef LM_TILES_EXPORT_WRITER_H
#define LM_TILES_EXPORT_WRITER_H

#include "base/layout.h"
#include "tiles/export/outputs.h"

typedef struct {
    const char *target;
    lm_layout layout;
    uint32_t precision;
    bool is_rgb;         /* the first three bands are red, green and blue */
    double mpp_x, mpp_y; /* 0 where unknown */
} lm_export_picture;

typedef struct {
    bool by_component; /* it takes a codestream's components, each as a picture of its own */
    size_t state_size;
    /* `state` starts zeroed, and `destroy` follows whatever happened. */
    bool (*begin)(void *state, const lm_export_picture *picture, lm_outputs *outputs,
                  lm_error *error);
    bool (*write_row)(void *state, const uint8_t *row, uint32_t y, lm_error *error);
    void (*destroy)(void *state);
} lm_writer;

extern const lm_writer lm_png_writer, lm_tiff_writer, lm_pgx_writer;

#endif
