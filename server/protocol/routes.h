/* The URLs. A protocol is a file of handlers and its rows in the table of routes. */
#ifndef LM_SERVER_PROTOCOL_ROUTES_H
#define LM_SERVER_PROTOCOL_ROUTES_H

#include "server/http/request.h"

/* Passes a request to the handler of its path. */
lm_handler lm_route_request;

lm_handler lm_get_tile, lm_get_images, lm_get_image, lm_get_health, lm_get_metrics;
lm_handler lm_get_session;
lm_handler lm_get_tilejson, lm_get_wmts, lm_get_point;
lm_handler lm_get_deep_zoom, lm_get_iiif, lm_get_associated, lm_get_region, lm_post_patches;
lm_handler lm_get_home, lm_get_viewer_file, lm_get_viewer_settings;

#endif
