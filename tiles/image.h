/* An image: one version of one file, its pyramid, and the way to its cells' bytes. */
#ifndef LM_TILES_IMAGE_H
#define LM_TILES_IMAGE_H

#include "base/budget.h"
#include "decoder/plan.h"

typedef struct {
    uint32_t width, height;
    double downsample; /* against level 0, as OpenSlide reports it for slides */
    /* The grid of cells. A slide's edge tiles are stored full size; the windows of a codestream end
     * with the level. lm_image_cell_layout tells. */
    uint32_t tile_width, tile_height;
    const char *codec;
    /* How many times a cell can be halved while it is decoded. The tile size divides evenly. */
    uint32_t reductions;
    /* The level is a wavelet reduction of level 0: its sample k lies on full-resolution pixel
     * first + k * downsample, not in the middle of the pixels that it stands for. */
    bool cosited;
    uint32_t first_x, first_y;
} lm_level;

/* What was decided about the colour of the stored samples, and why, in words for the metadata. */
typedef struct {
    const char *stored; /* "rgb", "ycbcr", "grey", "palette" or "bands" */
    const char *reason;
} lm_colour_decision;

/* Immutable once open, and shared by threads. Formats keep their own state behind it. */
typedef struct {
    const char *id;     /* the path below the served folder */
    const char *format; /* "aperio", "jp2", ... */
    uint64_t serial;   /* names this file's full identity in cache keys; never reused for another */
    uint64_t version;  /* a hash of id, size and times, equal on every node; for ETags and URLs */
    lm_layout picture; /* level 0 */
    uint32_t precision; /* bits in use of each sample */
    uint32_t level_count;
    const lm_level *levels;             /* finest first */
    double mpp_x, mpp_y, magnification; /* 0 where unknown */
    lm_colour_decision colour;
} lm_image;

typedef enum {
    LM_CELL_STORED,    /* decoded from the file */
    LM_CELL_COMPONENT, /* the same, but one codestream component at its own size */
    LM_CELL_DERIVED,   /* rendered from other cells (tiles/view/recipe.h) */
} lm_cell_kind;

/* Names a cell within an image. It has no padding, so it can be hashed and compared as bytes. */
typedef struct {
    uint32_t column, row;
    uint16_t component;
    uint16_t level;
    uint16_t reduction;
    uint16_t kind;
} lm_cell_key;

void lm_image_retain(const lm_image *image);
void lm_image_release(const lm_image *image);

/* The layout of a stored or component cell. It reads nothing. */
lm_layout lm_image_cell_layout(const lm_image *image, lm_cell_key key);

/* The codestream components, for LM_CELL_COMPONENT. Component cells have the level's grid, in the
 * component's own samples. A slide has none: its count is 0. */
typedef struct {
    lm_layout layout; /* of the whole component at that level */
    uint32_t precision;
    uint32_t step_x, step_y;     /* XRsiz and YRsiz */
    uint32_t origin_x, origin_y; /* the level's corner on its reference grid */
} lm_component;

uint32_t lm_image_component_count(const lm_image *image);
lm_component lm_image_component(const lm_image *image, uint32_t level, uint32_t index);

/* The functions below may read the file, so no HTTP thread calls them. Each fails with
 * LM_ERROR_CHANGED rather than give bytes of another version of the file. */

/* Whether the file has no usable data for a tile. At level 0 it is then transparent; at another
 * level it is redrawn from the next finer one. */
bool lm_image_tile_missing(const lm_image *image, uint32_t level, uint32_t column, uint32_t row,
                           bool *missing, lm_error *error);

/* About the most memory that reading this cell takes, fragment included. */
size_t lm_image_read_estimate(const lm_image *image, lm_cell_key key);

typedef struct {
    lm_cell_key key;
    /* Results: the caller frees the fragment, whose output is lm_image_cell_layout. NULL on error.
     */
    lm_fragment *fragment;
    lm_error error;
} lm_cell_read;

/* Seconds spent and reads made; lm_image_read_cells adds to them. */
typedef struct {
    double read_seconds, parse_seconds;
    uint64_t reads, bytes;
} lm_read_counts;

/* Reads and plans cells, merging the reads of neighbours. Each cell fails alone. */
void lm_image_read_cells(const lm_image *image, lm_cell_read *cells, size_t count,
                         lm_read_counts *counts);

#endif
