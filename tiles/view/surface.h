/* A surface is a whole picture that an image's pixels give at some scale. Each is one filter away
 * from the file's tiles or from another surface, and the filter depends on the surface alone. So a
 * pixel has one value, whichever window or cell it is rendered in. */
#ifndef LM_TILES_VIEW_SURFACE_H
#define LM_TILES_VIEW_SURFACE_H

#include "render/job.h"
#include "tiles/style/look.h"
#include "tiles/view/view.h"

typedef enum {
    LM_SURFACE_LEVEL,     /* the level as it is stored, with missing tiles redrawn */
    LM_SURFACE_COMPONENT, /* one codestream component of it */
    LM_SURFACE_HALVED,    /* the level halved `exponent` times, and aligned with level 0 */
    LM_SURFACE_ZOOM,      /* the zoom that shrinks by `exponent`, scaled from the level */
    LM_SURFACE_REDRAWN,   /* the level, scaled from the next finer one */
    LM_SURFACE_AVERAGED,  /* the level halved `exponent` times, from tiles decoded in full */
    /* Only in keys: part `exponent` of a map tile of zoom `level` and size `component`. */
    LM_SURFACE_MAP,
} lm_surface_kind;

typedef struct {
    lm_surface_kind kind;
    uint16_t level, component;
    int32_t exponent;
    lm_sampling sampling;
} lm_surface;

/* How a surface's pixel i lies on its source: at start + i * step, in LM_POSITION_BITS. */
typedef struct {
    int64_t start, step;
    uint32_t span; /* LM_FILTER_AREA only, in LM_SPAN_BITS; 1 takes the nearest pixel */
    bool cubic;
} lm_mapping;

typedef struct {
    lm_filter filter;
    /* A level or component stands for its tiles, each halved `reduction` times while decoded. */
    lm_surface source;
    uint32_t reduction;
    lm_mapping x, y;
} lm_derivation;

/* Another surface of the same level and sampling. */
lm_surface lm_surface_like(lm_surface surface, lm_surface_kind kind, int32_t exponent);

lm_surface lm_surface_of_zoom(const lm_image *image, lm_sampling sampling, int32_t shrink);

/* Its size and samples. Missing tiles do not count towards alpha. */
lm_layout lm_surface_layout(const lm_image *image, lm_surface surface);

lm_derivation lm_surface_derivation(const lm_image *image, lm_surface surface);

/* A scaled picture is no surface, as it has no name in a cell's key. It is derived like one. */
lm_derivation lm_scaling_derivation(const lm_image *image, lm_sampling sampling,
                                    const lm_scaling *scaling);

/* How many pixels around nodata a derivation leaves out. */
uint32_t lm_derivation_margin(const lm_derivation *derivation);

#endif
