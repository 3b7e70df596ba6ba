/* What GDAL knows of an image's bands. */
#ifndef LM_TILES_GEO_BANDS_H
#define LM_TILES_GEO_BANDS_H

#include "tiles/format/format.h"

/* Adds an open dataset's nodata, palette, and names, scales and offsets to what the image has. */
bool lm_geo_read_bands(lm_image_file *file, void *dataset, lm_error *error);

#endif
