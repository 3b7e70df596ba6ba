/* /images and /images/{id} */
#include "server/json.h"
#include "server/metadata.h"
#include "server/protocol/routes.h"

#include <limits.h>

enum {
    DEFAULT_PAGE = 100,
    MAX_PAGE = 10000,
};

static json_t *describe_entries(const lm_listing *listing)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < listing->count; i++) {
        const char *id = listing->ids[i];
        json_t *entry =
            json_pack("{so so}", "id", lm_json_text(id), "url", lm_image_url("/images/", id, ""));
        if (json_array_append_new(entries, entry) != 0) {
            json_decref(entries);
            return NULL;
        }
    }
    return entries;
}

static json_t *link_next_page(const lm_listing *listing, uint32_t limit)
{
    if (!listing->more || listing->count == 0) {
        return json_null();
    }
    char start[48];
    snprintf(start, sizeof start, "/images?limit=%u&after=", limit);
    return lm_image_url(start, listing->ids[listing->count - 1], "");
}

bool lm_get_images(lm_request *request, char *path, lm_error *error)
{
    (void)path;
    uint32_t limit = DEFAULT_PAGE;
    char after[3 * PATH_MAX] = "";
    lm_listing listing;
    if (!lm_request_number(request, "limit", 1, MAX_PAGE, &limit, error) ||
        !lm_request_text(request, "after", after, sizeof after, error) ||
        !lm_request_use_files(request) ||
        !lm_catalog_list(request->service->catalog, NULL, *after ? after : NULL, limit, &listing,
                         error)) {
        return false;
    }
    json_t *page = json_pack("{so so}", "images", describe_entries(&listing), "next",
                             link_next_page(&listing, limit));
    lm_listing_free(&listing);
    return lm_reply_json(&request->reply, page, error);
}

bool lm_get_image(lm_request *request, char *path, lm_error *error)
{
    return lm_request_open(request, path, error) &&
           (lm_request_unchanged(request, "metadata", sizeof "metadata") ||
            lm_reply_json(&request->reply, lm_metadata(request->image), error));
}
