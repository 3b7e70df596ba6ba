/* A view is what was asked for. Protocols and commands only translate into views. */
#ifndef LM_TILES_VIEW_VIEW_H
#define LM_TILES_VIEW_VIEW_H

#include "render/encode/encoding.h"
#include "tiles/image.h"

typedef enum {
    /* A picture to look at. Pixel (x, y) stands for the 2^shrink full-resolution pixels from
     * (x, y) * 2^shrink; a negative shrink magnifies. Past the image it is transparent or white. */
    LM_VIEW_ZOOM,
    /* Stored pixels of `level`, raw, in the image's own bands and type, and inside the level. */
    LM_VIEW_LEVEL,
    /* The same of one codestream component, in its own samples. */
    LM_VIEW_COMPONENT,
} lm_view_kind;

/* A zoom's format when the client named none: JPEG, or PNG where the picture has transparency. */
enum {
    LM_FORMAT_AUTO = 0xFF
};

enum {
    LM_TILE_SIZE = 256,
    LM_MIN_TILE_SIZE = 64,
    LM_MAX_VIEW_SIZE = 2048,
    LM_MIN_SHRINK = -8,
    LM_MAX_SHRINK = 32,
};

/* It has no padding, so it can be hashed and compared as bytes. */
typedef struct {
    uint32_t x, y, width, height;
    int16_t shrink;
    uint16_t level, component;
    uint16_t kind;
    lm_encoding encoding;
    uint16_t reserved;
} lm_view;

/* How many pixels of a zoom `full` pixels become. It rounds up. */
uint64_t lm_zoom_extent(uint32_t full, int32_t shrink);

/* The zoom of the pixel grid that shows full resolution in tiles of `size`. */
uint32_t lm_max_zoom(const lm_image *image, uint32_t size);

/* The view of a tile of the pixel grid; LM_ERROR_NOT_FOUND outside the grid. Large tiles keep all
 * the zooms that LM_TILE_SIZE has, magnified where those are past full resolution. */
bool lm_view_of_tile(const lm_image *image, uint32_t zoom, uint32_t column, uint32_t row,
                     uint32_t size, lm_encoding encoding, lm_view *view, lm_error *error);

/* The zoom view that lies that many of its own widths and heights away, if it shows any image. */
bool lm_view_neighbour(const lm_image *image, const lm_view *view, int32_t right, int32_t down,
                       lm_view *neighbour);

#endif
