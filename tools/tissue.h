/* Paints what looks like a section of colon stained with haematoxylin and eosin. */
#ifndef LM_TOOLS_TISSUE_H
#define LM_TOOLS_TISSUE_H

#include "tools/slide_writer.h"

typedef struct {
    uint32_t width, height; /* the section fills the slide; its cells are drawn at 0.5 um a pixel */
    uint32_t seed;
} tissue_settings;

/* Its context is a tissue_settings. */
slide_painter tissue_paint;

#endif
