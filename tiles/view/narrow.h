#ifndef LM_TILES_VIEW_NARROW_H
#define LM_TILES_VIEW_NARROW_H

#include "tiles/view/view.h"

/* Where a view shows some bands of a stack, replaces the caller's reference by one to just those,
 * and the view by the same one of them. The other bands' files are then never read. */
bool lm_view_narrow(const lm_image **image, lm_view *view, lm_error *error);

#endif
