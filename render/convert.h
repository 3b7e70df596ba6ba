/* A profile's conversion of many colours at once. The result equals render/profile.h's. */
#ifndef LM_RENDER_CONVERT_H
#define LM_RENDER_CONVERT_H

#include "render/job.h"

enum {
    LM_CONVERT_GROUP = 8
};

/* Converts words of 0xAABBGGRR in place, by the style's profile, and keeps their alpha. `count` is
 * a multiple of LM_CONVERT_GROUP. */
void lm_convert_colours(const lm_render_style *style, uint32_t *colours, size_t count);

#endif
