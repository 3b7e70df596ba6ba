/* A file's attributes as text, under the names that OpenSlide 4.0 gives them. */
#ifndef LM_TILES_FORMAT_DICOM_PROPERTIES_H
#define LM_TILES_FORMAT_DICOM_PROPERTIES_H

#include "tiles/format/format.h"

/* Fills the image's `confidential`. */
bool lm_dicom_read_properties(lm_image_file *file, lm_source *source, lm_error *error);

#endif
