/* Walks a folder tree in a stable order, only as far as one page needs. */
#ifndef LM_TILES_LISTING_H
#define LM_TILES_LISTING_H

#include "tiles/format/format.h"

/* As lm_catalog_list. After a failure there is nothing to free. */
bool lm_list_folder(const lm_open_settings *settings, const lm_places *within, const char *search,
                    const char *after, size_t limit, lm_listing *listing, lm_error *error);

#endif
