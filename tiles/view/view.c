#include "tiles/view/view.h"

uint64_t lm_zoom_extent(uint32_t full, int32_t shrink)
{
    return shrink < 0 ? (uint64_t)full << -shrink : (((uint64_t)full - 1) >> shrink) + 1;
}

uint32_t lm_max_zoom(const lm_image *image, uint32_t size)
{
    const uint32_t longer = LM_MAX(image->picture.width, image->picture.height);
    uint32_t zoom = 0;
    while (((uint64_t)size << zoom) < longer) {
        zoom++;
    }
    return zoom;
}

static bool shows_image(uint32_t full, int32_t shrink, int64_t origin)
{
    return origin >= 0 && origin <= UINT32_MAX && (uint64_t)origin < lm_zoom_extent(full, shrink);
}

/* Moves a zoom view, unless it would show nothing there. */
static bool place(const lm_image *image, lm_view *view, int64_t x, int64_t y)
{
    if (!shows_image(image->picture.width, view->shrink, x) ||
        !shows_image(image->picture.height, view->shrink, y)) {
        return false;
    }
    view->x = (uint32_t)x;
    view->y = (uint32_t)y;
    return true;
}

bool lm_view_of_tile(const lm_image *image, uint32_t zoom, uint32_t column, uint32_t row,
                     uint32_t size, lm_encoding encoding, lm_view *view, lm_error *error)
{
    if (size < LM_MIN_TILE_SIZE || size > LM_MAX_VIEW_SIZE) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "size must be from %d to %d", LM_MIN_TILE_SIZE,
                       LM_MAX_VIEW_SIZE);
    }
    const uint32_t full = lm_max_zoom(image, size);
    const uint32_t deepest = LM_MAX(full, lm_max_zoom(image, LM_TILE_SIZE));
    if (zoom > deepest) {
        return lm_fail(error, LM_ERROR_NOT_FOUND, "no zoom %u: the deepest is %u", zoom, deepest);
    }
    *view = (lm_view){.width = size,
                      .height = size,
                      .shrink = (int16_t)((int32_t)full - (int32_t)zoom),
                      .kind = LM_VIEW_ZOOM,
                      .encoding = encoding};
    if (!place(image, view, (int64_t)column * size, (int64_t)row * size)) {
        return lm_fail(error, LM_ERROR_NOT_FOUND, "tile %u/%u lies outside zoom %u", column, row,
                       zoom);
    }
    return true;
}

bool lm_view_neighbour(const lm_image *image, const lm_view *view, int32_t right, int32_t down,
                       lm_view *neighbour)
{
    *neighbour = *view;
    return view->kind == LM_VIEW_ZOOM &&
           place(image, neighbour, view->x + (int64_t)right * view->width,
                 view->y + (int64_t)down * view->height);
}
