/* A pyramid of tiled TIFF directories whose tiles are JPEG 2000. A format chooses the directories
 * and their colour rule; the pyramid is then its state, and these functions fill its table. */
#ifndef LM_TILES_FORMAT_TIFF_PYRAMID_H
#define LM_TILES_FORMAT_TIFF_PYRAMID_H

#include "tiles/format/format.h"

typedef struct {
    const lm_tiff_directory *directory;
    lm_ycc_rule ycc;        /* an operator's override goes before it */
    const char *ycc_reason; /* for LM_YCC_UNLESS_MCT */
} lm_tiff_level;

/* Sets the image's picture, precision, levels and colour. The levels are finest first. */
bool lm_tiff_pyramid_open(lm_image_file *file, const lm_tiff_level *levels, uint32_t count,
                          lm_error *error);
void lm_tiff_pyramid_close(void *state);

lm_layout lm_tiff_pyramid_cell_layout(const lm_image_file *file, lm_cell_key key);
size_t lm_tiff_pyramid_read_estimate(const lm_image_file *file, lm_cell_key key);
void lm_tiff_pyramid_read_cells(const lm_image_file *file, lm_cell_read *cells, size_t count);

/* Columns or rows of tiles, from `first` up to `end`. */
typedef struct {
    uint32_t first, end;
} lm_tile_span;

/* Whether any of these tiles has a byte count of 0. */
bool lm_tiff_pyramid_any_empty(const lm_image_file *file, uint32_t level, lm_tile_span columns,
                               lm_tile_span rows, bool *empty, lm_error *error);

#endif
