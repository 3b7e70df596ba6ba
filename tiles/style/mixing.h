/* Whether a class map's overviews hold values that the pixels below them lack, as those do that
 * GDAL gives a COG by default. No format records how they were made. */
#ifndef LM_TILES_STYLE_MIXING_H
#define LM_TILES_STYLE_MIXING_H

#include "tiles/image.h"

/* Found once, from a few cells that the calling thread decodes. It depends on the file alone, and
 * doubt goes against the overviews. */
bool lm_overviews_mix(const lm_image *image, bool *mix, lm_error *error);

#endif
