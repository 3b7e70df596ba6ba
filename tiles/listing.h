/* Walks a folder tree in a stable order, only as far as one page needs. */
#ifndef LM_TILES_LISTING_H
#define LM_TILES_LISTING_H

#include "tiles/format/format.h"
#include "tiles/search.h"

/* As lm_catalog_list. After a failure there is nothing to free. */
bool lm_list_folder(const lm_open_settings *settings, const lm_places *within, const char *search,
                    const char *after, size_t limit, lm_listing *listing, lm_error *error);

/* One page, as the walks of a folder and of a store fill it. */
typedef struct {
    const lm_open_settings *settings;
    const lm_places *within; /* or NULL for everywhere */
    const lm_search *search;
    lm_listing *listing;
    size_t limit;
} lm_list_request;

/* Whether the id lies in the request's places and matches its search. */
bool lm_list_wants(const lm_list_request *request, const char *id);

/* Where the page is full, it notes that there is more instead. */
bool lm_list_add(const lm_list_request *request, const char *id, lm_error *error);

#endif
