/* Reads pixels as OpenSlide places them. A failure is the slide's error, and leaves zeros. */
#ifndef LM_PLUGINS_OPENSLIDE_REGION_H
#define LM_PLUGINS_OPENSLIDE_REGION_H

#include "plugins/openslide/slide.h"

void lm_slide_read_region(lm_slide *slide, uint32_t *argb, int64_t x, int64_t y, int32_t level,
                          int64_t width, int64_t height);

void lm_slide_read_picture(lm_slide *slide, const lm_slide_picture *picture, uint32_t *argb);

#endif
