#include "server/protocol/routes.h"

#define EXACTLY(path) path, sizeof(path)
#define BELOW(path) path, sizeof(path) - 1

/* The first match wins. An exact route's length takes in its terminator. */
static const struct {
    const char *path;
    size_t length;
    lm_handler *handler;
    lm_route_kind kind;
} routes[] = {
    {BELOW("/tiles/"), lm_get_tile, LM_ROUTE_GET},
    {BELOW("/wmts/"), lm_get_wmts, LM_ROUTE_GET},
    {BELOW("/point/"), lm_get_point, LM_ROUTE_GET},
    {BELOW("/dzi/"), lm_get_deep_zoom, LM_ROUTE_GET},
    {BELOW("/iiif/3/"), lm_get_iiif, LM_ROUTE_GET},
    {BELOW("/associated/"), lm_get_associated, LM_ROUTE_GET},
    {BELOW("/region/"), lm_get_region, LM_ROUTE_GET},
    {BELOW("/patches/"), lm_post_patches, LM_ROUTE_POST},
    {EXACTLY("/images"), lm_get_images, LM_ROUTE_GET},
    {EXACTLY("/images/"), lm_get_images, LM_ROUTE_GET},
    {BELOW("/images/"), lm_get_image, LM_ROUTE_GET},
    {EXACTLY("/session"), lm_get_session, LM_ROUTE_OPEN},
    {EXACTLY("/healthz"), lm_get_health, LM_ROUTE_OPEN},
    {EXACTLY("/metrics"), lm_get_metrics, LM_ROUTE_METRICS},
    {EXACTLY("/viewer/settings.json"), lm_get_viewer_settings, LM_ROUTE_GET},
    {BELOW("/viewer/"), lm_get_viewer_file, LM_ROUTE_OPEN},
    {EXACTLY("/"), lm_get_home, LM_ROUTE_OPEN},
};

static bool has_dot_segment(const char *path)
{
    for (const char *at = strstr(path, "/."); at; at = strstr(at + 2, "/.")) {
        const char *end = at + 2 + (at[2] == '.');
        if (*end == '/' || *end == '\0') {
            return true;
        }
    }
    return false;
}

bool lm_route_request(lm_request *request, char *path, lm_error *error)
{
    if (has_dot_segment(path)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "a path may not hold \".\" or \"..\"");
    }
    for (size_t i = 0; i < LM_COUNT(routes); i++) {
        if (strncmp(path, routes[i].path, routes[i].length) == 0) {
            return lm_request_permit(request, routes[i].kind, error) &&
                   routes[i].handler(request, path + strlen(routes[i].path), error);
        }
    }
    return lm_fail(error, LM_ERROR_NOT_FOUND, "no such URL");
}
