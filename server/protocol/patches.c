/* POST /patches/{id} */
#include "tiles/export/patches.h"

#include "server/http/bulk.h"
#include "server/protocol/download.h"
#include "server/protocol/routes.h"
#include "server/protocol/scale.h"
#include "tiles/export/npy.h"

#include <math.h>
#include <stdlib.h>

#define EXAMPLE "{\"level\": 0, \"width\": 256, \"height\": 256, \"origins\": [[0, 0], [512, 256]]}"

/* Programs that compute with reals write 256.0. */
static bool is_whole(const json_t *value, double low, double high)
{
    const double number = json_number_value(value);
    return json_is_number(value) && number == floor(number) && number >= low && number <= high;
}

/* Leaves `number` alone where the value is absent or null. */
static bool read_whole(const json_t *value, const char *name, uint32_t low, uint32_t high,
                       uint32_t *number, lm_error *error)
{
    if (!value || json_is_null(value)) {
        return true;
    }
    if (!is_whole(value, low, high)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "%s: it is not a whole number from %u to %u", name,
                       low, high);
    }
    *number = (uint32_t)json_number_value(value);
    return true;
}

static bool read_scale(const lm_request *request, const json_t *level, const json_t *mpp,
                       lm_scale *scale, lm_error *error)
{
    if (!lm_request_scale(request, scale, error) ||
        !read_whole(level, "level", 0, UINT16_MAX, &scale->level, error)) {
        return false;
    }
    scale->has_level |= json_is_number(level);
    if (json_is_number(mpp)) {
        scale->has_mpp = true;
        scale->mpp = json_number_value(mpp);
    }
    return !mpp || json_is_null(mpp) || json_is_number(mpp) ||
           lm_fail(error, LM_ERROR_ARGUMENT, "mpp: it is not a number such as 0.5");
}

/* The body's, or else the query's. */
static bool read_side(const lm_request *request, const json_t *value, const char *name,
                      uint32_t *side, lm_error *error)
{
    *side = LM_TILE_SIZE;
    return lm_request_number(request, name, 1, INT32_MAX, side, error) &&
           read_whole(value, name, 1, INT32_MAX, side, error) &&
           (*side <= LM_MAX_VIEW_SIZE ||
            lm_fail(error, LM_ERROR_LIMIT, "%s: a patch is at most %d pixels; /region takes more",
                    name, LM_MAX_VIEW_SIZE));
}

static bool read_shape(const lm_request *request, json_t *body, lm_cutout *shape, json_t **origins,
                       lm_error *error)
{
    json_t *level = NULL, *mpp = NULL, *width = NULL, *height = NULL;
    json_error_t problem;
    if (json_unpack_ex(body, &problem, 0, "{s?o s?o s?o s?o so !}", "level", &level, "mpp", &mpp,
                       "width", &width, "height", &height, "origins", origins) != 0) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "%.100s; the body is like " EXAMPLE, problem.text);
    }
    lm_scale scale;
    *shape = (lm_cutout){.image = request->image};
    return read_scale(request, level, mpp, &scale, error) &&
           read_side(request, width, "width", &shape->layout.width, error) &&
           read_side(request, height, "height", &shape->layout.height, error) &&
           lm_request_frame(request, &scale, &shape->frame, error);
}

static bool check_count(const lm_request *request, const lm_patch_order *order, lm_error *error)
{
    const lm_layout *size = &order->shape.layout;
    const uint32_t most = request->settings->patch_count;
    if (order->count == 0) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "origins: it is not a list of one or more [x, y]");
    }
    if (order->count > most) {
        return lm_fail(error, LM_ERROR_LIMIT, "that is %zu patches, and patch_count allows %u",
                       order->count, most);
    }
    return lm_request_check_pixels(request, (double)order->count * size->width * size->height,
                                   error);
}

/* It leaves the shape at that origin. */
static bool read_origin(const json_t *origin, size_t index, lm_patch_order *order, lm_error *error)
{
    lm_cutout *shape = &order->shape;
    const json_t *x = json_array_get(origin, 0), *y = json_array_get(origin, 1);
    if (json_array_size(origin) != 2 || !is_whole(x, INT32_MIN, UINT32_MAX) ||
        !is_whole(y, INT32_MIN, UINT32_MAX)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "patch %zu: it is not [x, y] in whole pixels",
                       index);
    }
    shape->x = (int64_t)json_number_value(x);
    shape->y = (int64_t)json_number_value(y);
    order->patches[index] = (lm_patch){shape->x, shape->y, index};
    return lm_cutout_inside(shape).width > 0 ||
           lm_fail(error, LM_ERROR_ARGUMENT,
                   "patch %zu lies outside the image, which is %u x %u at that scale", index,
                   shape->frame.width, shape->frame.height);
}

static bool read_order(const lm_request *request, lm_patch_order *order, lm_error *error)
{
    json_error_t problem;
    json_t *origins = NULL;
    json_t *body = json_loadb(request->body ? request->body : "", request->body_size,
                              JSON_REJECT_DUPLICATES, &problem);
    bool ok = body ? read_shape(request, body, &order->shape, &origins, error)
                   : lm_fail(error, LM_ERROR_ARGUMENT, "%.100s; the body is JSON like " EXAMPLE,
                             problem.text);
    order->count = json_array_size(origins);
    ok = ok && check_count(request, order, error) &&
         ((order->patches = calloc(order->count, sizeof *order->patches)) || lm_fail_memory(error));
    for (size_t i = 0; ok && i < order->count; i++) {
        ok = read_origin(json_array_get(origins, i), i, order, error);
    }
    json_decref(body);
    return ok;
}

static bool is_wanted(void *request, lm_error *error)
{
    return lm_bulk_wanted(request, error);
}

static bool answer(lm_request *request, lm_patch_order *order, lm_error *error)
{
    if (!lm_cutout_find_samples(&order->shape, error)) {
        return false;
    }
    const lm_layout *layout = &order->shape.layout;
    uint8_t *file =
        lm_bulk_allocate(request, lm_npy_writer.media_type,
                         LM_NPY_HEADER_BYTES + order->count * lm_layout_bytes(layout), error);
    if (!file) {
        return false;
    }
    lm_npy_header(layout, order->count, file);
    order->pixels = file + LM_NPY_HEADER_BYTES;
    return lm_read_patches(request->service->engine, order, error);
}

bool lm_post_patches(lm_request *request, char *path, lm_error *error)
{
    if (!lm_request_open(request, path, error) || !lm_request_use_bulk(request)) {
        return false;
    }
    lm_patch_order order = {.is_wanted = is_wanted, .context = request};
    const bool done = read_order(request, &order, error) && answer(request, &order, error);
    free(order.patches);
    return done;
}
