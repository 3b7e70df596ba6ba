/* The recipes of map tiles. A tile of up to LM_MAX_WARP_SIDE pixels is one warp. A larger one is
 * put together from derived cells of that size, so it has the very pixels of the tiles that it
 * spans. */
#ifndef LM_TILES_MAP_RECIPE_H
#define LM_TILES_MAP_RECIPE_H

#include "tiles/view/recipe.h"

lm_recipe *lm_recipe_for_map_tile(const lm_image *image, const lm_view *view, lm_error *error);

/* For a derived cell of LM_SURFACE_MAP. */
lm_recipe *lm_recipe_for_map_cell(const lm_image *image, lm_cell_key key, lm_error *error);

#endif
