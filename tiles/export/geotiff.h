/* The fields that GeoTIFF and GDAL add to a TIFF: its place, its bands' names and scales, nodata.
 */
#ifndef LM_TILES_EXPORT_GEOTIFF_H
#define LM_TILES_EXPORT_GEOTIFF_H

#include "tiles/export/cutout.h"
#include "tiles/export/directory.h"

/* Adds those that the image has. Their tags are above all of TIFF's own. */
bool lm_geotiff_describe(lm_directory *directory, const lm_cutout *cutout, lm_error *error);

#endif
