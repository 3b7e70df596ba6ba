/* An image that is no TIFF, beside a .msk file. The bare image is its part, and the mask becomes
 * its alpha, so all its cells are made on the CPU. */
#ifndef LM_TILES_FORMAT_MASKED_H
#define LM_TILES_FORMAT_MASKED_H

#include "tiles/format/format.h"

/* Opens the file with its format, which `takes_mask`, and with its mask if it has one. */
bool lm_open_with_mask(lm_image_file *file, lm_error *error);

#endif
