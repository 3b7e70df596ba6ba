/* A slide's properties: the file's own, and OpenSlide's standard ones. */
#ifndef LM_PLUGINS_OPENSLIDE_PROPERTIES_H
#define LM_PLUGINS_OPENSLIDE_PROPERTIES_H

#include "plugins/openslide/slide.h"

/* For a slide that has all else. `quickhash` is "" if there is none. False without memory. */
bool lm_slide_list_properties(lm_slide *slide, const char *quickhash);

/* NULL for an unknown name. */
const char *lm_slide_property(const lm_slide *slide, const char *name);

#endif
