#include "tiles/view/recipe.h"

#include "render/render.h"
#include "tiles/view/mosaic.h"

#include <math.h>
#include <stdlib.h>

_Static_assert((int)LM_MAX_RECIPE_CELLS <= (int)LM_MAX_MOSAIC, "a job must hold a recipe's cells");

static int16_t whole_weight(double weight)
{
    return (int16_t)lround(weight * (1 << LM_WEIGHT_BITS));
}

/* Interpolates at `t` past the second tap, which takes what rounding leaves. Lagrange's cubic moves
 * fine detail as far as coarse, where Catmull-Rom's falls a fifth short. Taking off some of the
 * curvature restores the contrast that it loses. */
static void set_taps(lm_render_axis *axis, double t)
{
    const double sharpen = 0.2;
    const double arch = t * (1 - t);
    int16_t *taps = axis->taps[0];
    taps[0] = whole_weight(-arch * ((2 - t) / 6 + sharpen * (1 - t)));
    taps[2] = whole_weight(t * (1 + t) * (2 - t) / 2 + arch * sharpen * (3 * t - 1));
    taps[3] = whole_weight(-arch * ((1 + t) / 6 + sharpen * t));
    taps[1] = (int16_t)((1 << LM_WEIGHT_BITS) - taps[0] - taps[2] - taps[3]);
    /* Past a tile's last sample, going on with half the slope comes closest on tissue. */
    int16_t *edge = axis->taps[1];
    edge[0] = whole_weight(-t / 2);
    edge[1] = (int16_t)((1 << LM_WEIGHT_BITS) - edge[0]);
}

static void set_axis(lm_render_axis *axis, lm_filter filter, lm_mapping mapping, lm_range window,
                     lm_range covered, uint32_t cell_size)
{
    const int64_t start = mapping.start + window.first * mapping.step;
    lm_render_set_cell_size(axis, cell_size);
    axis->origin = (int32_t)((start >> LM_POSITION_BITS) - covered.first);
    axis->last = (int32_t)(covered.last - covered.first);
    axis->shown = lm_range_count(window);
    axis->phase = (uint32_t)(start & ((1 << LM_POSITION_BITS) - 1));
    axis->step = (uint64_t)mapping.step;
    if (filter == LM_FILTER_AREA) {
        lm_render_set_span(axis, mapping.span);
    } else if (filter != LM_FILTER_COPY) {
        set_taps(axis, ldexp(axis->phase, -LM_POSITION_BITS));
    }
}

static void set_job(lm_render_job *job, const lm_image *image, const lm_mosaic *mosaic,
                    lm_window window)
{
    const lm_derivation *derivation = &mosaic->derivation;
    const lm_surface source = derivation->source;
    const lm_layout samples = lm_surface_layout(image, source);
    lm_render_set_samples(job, &samples,
                          source.kind == LM_SURFACE_COMPONENT
                              ? lm_image_component(image, source.level, source.component).precision
                              : image->precision);
    job->output.width = lm_range_count(window.x);
    job->output.height = lm_range_count(window.y);
    job->columns = lm_range_count(mosaic->cells.x);
    job->rows = lm_range_count(mosaic->cells.y);
    job->filter = (uint8_t)derivation->filter;
    set_axis(&job->x, derivation->filter, derivation->x, window.x, mosaic->covered.x,
             mosaic->cell_width);
    set_axis(&job->y, derivation->filter, derivation->y, window.y, mosaic->covered.y,
             mosaic->cell_height);
}

static bool list_ingredients(lm_recipe *recipe, const lm_image *image, const lm_mosaic *mosaic,
                             lm_error *error)
{
    lm_render_job *job = &recipe->job;
    for (uint32_t i = 0; i < recipe->count; i++) {
        lm_ingredient *ingredient = &recipe->ingredients[i];
        if (!lm_mosaic_ingredient(image, mosaic, mosaic->cells.x.first + i % job->columns,
                                  mosaic->cells.y.first + i / job->columns, ingredient, error)) {
            return false;
        }
        job->translucent |= ingredient->absent || ingredient->layout.alpha;
        if (job->filter == LM_FILTER_SHIFT_IN_CELL && ingredient->key.kind == LM_CELL_DERIVED) {
            job->unshifted[i / 32] |= 1U << i % 32;
        }
    }
    return true;
}

/* The window in raw native samples, with alpha if any pixel of it needs that. */
static lm_recipe *recipe_for_window(const lm_image *image, lm_surface surface, lm_window window,
                                    lm_error *error)
{
    const lm_mosaic mosaic = lm_mosaic_for(image, surface, window);
    const uint32_t count = lm_range_count(mosaic.cells.x) * lm_range_count(mosaic.cells.y);
    lm_recipe *recipe = calloc(1, sizeof *recipe + count * sizeof *recipe->ingredients);
    if (!recipe) {
        (void)lm_fail_memory(error);
        return NULL;
    }
    recipe->count = count;
    set_job(&recipe->job, image, &mosaic, window);
    bool alpha = false;
    if (!list_ingredients(recipe, image, &mosaic, error) ||
        (recipe->job.translucent && !lm_window_has_alpha(image, surface, window, &alpha, error))) {
        free(recipe);
        return NULL;
    }
    recipe->job.output.alpha = alpha;
    return recipe;
}

lm_recipe *lm_recipe_for_cell(const lm_image *image, lm_cell_key derived, lm_error *error)
{
    return recipe_for_window(image, lm_derived_surface(derived), lm_derived_window(image, derived),
                             error);
}

static lm_range shown_range(uint32_t first, uint32_t count, uint64_t extent)
{
    return (lm_range){first, (uint32_t)(LM_MIN((uint64_t)first + count, extent) - 1)};
}

static lm_recipe *recipe_for_zoom(const lm_image *image, const lm_view *view, lm_error *error)
{
    if (view->shrink < LM_MIN_SHRINK || view->shrink > LM_MAX_SHRINK) {
        lm_error_set(error, LM_ERROR_NOT_FOUND, "no zoom shrinks by 2^%d", view->shrink);
        return NULL;
    }
    const lm_layout zoom =
        lm_surface_layout(image, (lm_surface){.kind = LM_SURFACE_ZOOM, .exponent = view->shrink});
    if (view->x >= zoom.width || view->y >= zoom.height) {
        lm_error_set(error, LM_ERROR_NOT_FOUND, "the view lies outside the image");
        return NULL;
    }
    const lm_window window = {shown_range(view->x, view->width, zoom.width),
                              shown_range(view->y, view->height, zoom.height)};
    lm_recipe *recipe =
        recipe_for_window(image, lm_surface_of_zoom(image, view->shrink), window, error);
    if (!recipe) {
        return NULL;
    }
    lm_layout *output = &recipe->job.output;
    const bool alpha =
        output->alpha || output->width < view->width || output->height < view->height;
    recipe->encoding = view->encoding;
    if (view->encoding.quality == 0) {
        recipe->encoding.quality = LM_DEFAULT_QUALITY;
    }
    if (view->encoding.format == LM_FORMAT_AUTO) {
        recipe->encoding.format = alpha ? LM_FORMAT_PNG : LM_FORMAT_JPEG;
    }
    lm_render_set_default_style(&recipe->job);
    output->width = view->width;
    output->height = view->height;
    output->alpha = alpha && recipe->encoding.format != LM_FORMAT_JPEG;
    return recipe;
}

static lm_recipe *recipe_for_stored(const lm_image *image, const lm_view *view, lm_error *error)
{
    const bool component = view->kind == LM_VIEW_COMPONENT;
    if (view->level >= image->level_count) {
        lm_error_set(error, LM_ERROR_NOT_FOUND, "no level %u: the image has %u", view->level,
                     image->level_count);
        return NULL;
    }
    if (component && view->component >= lm_image_component_count(image)) {
        lm_error_set(error, LM_ERROR_NOT_FOUND, "no component %u", view->component);
        return NULL;
    }
    const lm_surface surface = {.kind = component ? LM_SURFACE_COMPONENT : LM_SURFACE_LEVEL,
                                .level = view->level,
                                .component = component ? view->component : 0};
    const lm_layout whole = lm_surface_layout(image, surface);
    if ((uint64_t)view->x + view->width > whole.width ||
        (uint64_t)view->y + view->height > whole.height) {
        lm_error_set(error, LM_ERROR_ARGUMENT, "the region leaves level %u, which is %u x %u",
                     view->level, whole.width, whole.height);
        return NULL;
    }
    const lm_window window = {shown_range(view->x, view->width, whole.width),
                              shown_range(view->y, view->height, whole.height)};
    lm_recipe *recipe = recipe_for_window(image, surface, window, error);
    if (recipe) {
        recipe->job.output.alpha = whole.alpha;
    }
    return recipe;
}

lm_recipe *lm_recipe_for_view(const lm_image *image, const lm_view *view, lm_error *error)
{
    if (view->width == 0 || view->height == 0) {
        lm_error_set(error, LM_ERROR_ARGUMENT, "the view is empty");
        return NULL;
    }
    if (view->width > LM_MAX_VIEW_SIZE || view->height > LM_MAX_VIEW_SIZE) {
        lm_error_set(error, LM_ERROR_LIMIT, "a view is at most %d pixels wide and high",
                     LM_MAX_VIEW_SIZE);
        return NULL;
    }
    return view->kind == LM_VIEW_ZOOM ? recipe_for_zoom(image, view, error)
                                      : recipe_for_stored(image, view, error);
}
