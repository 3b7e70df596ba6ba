/* Finds a store's images, in the order of its keys and only as far as one page needs. */
#ifndef LM_TILES_STORE_WALK_H
#define LM_TILES_STORE_WALK_H

#include "tiles/format/format.h"
#include "tiles/search.h"

/* As lm_catalog_list, but `after` is "" for the first page. The caller frees `listing` after a
 * failure too. */
bool lm_walk_store(const lm_open_settings *settings, const lm_places *within,
                   const lm_search *search, const char *after, size_t limit, lm_listing *listing,
                   lm_error *error);

#endif
