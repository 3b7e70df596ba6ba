/* Each function passes a handle of the real OpenSlide on, and answers for a slide of ours. */
#include "plugins/openslide/api.h"

#include "plugins/openslide/open.h"
#include "plugins/openslide/properties.h"
#include "plugins/openslide/region.h"

#include <stdlib.h>
#include <string.h>

static const char *const no_names[] = {NULL};

/* It has been loaded if there is a handle of it. */
static const lm_openslide *real(void)
{
    return lm_real_openslide(NULL);
}

void lamella_drop_in(void)
{
}

const char *openslide_get_version(void)
{
    return "4.0.0+lamella";
}

const char *openslide_detect_vendor(const char *path)
{
    return lm_slide_detect_vendor(path);
}

void *openslide_open(const char *path)
{
    return lm_slide_open(path);
}

void openslide_close(void *handle)
{
    lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        lm_slide_destroy(slide);
    } else {
        real()->close(handle);
    }
}

const char *openslide_get_error(void *handle)
{
    const lm_slide *slide = lm_slide_of(handle);
    return slide ? slide->error : real()->get_error(handle);
}

/* ---- Levels ---- */

int32_t openslide_get_level_count(void *handle)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        return real()->get_level_count(handle);
    }
    return slide->error ? -1 : slide->level_count;
}

static void give_size(const lamella_level *level, int64_t *width, int64_t *height)
{
    *width = level ? (int64_t)level->width : -1;
    *height = level ? (int64_t)level->height : -1;
}

void openslide_get_level0_dimensions(void *handle, int64_t *width, int64_t *height)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        give_size(lm_slide_level(slide, 0), width, height);
    } else {
        real()->get_level0_dimensions(handle, width, height);
    }
}

void openslide_get_level_dimensions(void *handle, int32_t level, int64_t *width, int64_t *height)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        give_size(lm_slide_level(slide, level), width, height);
    } else {
        real()->get_level_dimensions(handle, level, width, height);
    }
}

double openslide_get_level_downsample(void *handle, int32_t level)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        return real()->get_level_downsample(handle, level);
    }
    const lamella_level *found = lm_slide_level(slide, level);
    return found ? found->downsample : -1;
}

/* Strictly so: 4 does not get a level of 4.0001. */
int32_t openslide_get_best_level_for_downsample(void *handle, double downsample)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        return real()->get_best_level_for_downsample(handle, downsample);
    }
    int32_t best = 0;
    const lamella_level *next;
    while ((next = lm_slide_level(slide, best + 1)) && !(downsample < next->downsample)) {
        best++;
    }
    return slide->error ? -1 : best;
}

void openslide_read_region(void *handle, uint32_t *argb, int64_t x, int64_t y, int32_t level,
                           int64_t width, int64_t height)
{
    lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        lm_slide_read_region(slide, argb, x, y, level, width, height);
    } else {
        real()->read_region(handle, argb, x, y, level, width, height);
    }
}

/* ---- Properties and the profile. OpenSlide 3.4 knows no profiles. ---- */

const char *const *openslide_get_property_names(void *handle)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        return real()->get_property_names(handle);
    }
    return slide->error ? no_names : (const char *const *)slide->property_names;
}

const char *openslide_get_property_value(void *handle, const char *name)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        return real()->get_property_value(handle, name);
    }
    return slide->error ? NULL : lm_slide_property(slide, name);
}

int64_t openslide_get_icc_profile_size(void *handle)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        return slide->error ? -1 : (int64_t)slide->profile_size;
    }
    if (real()->get_icc_profile_size) {
        return real()->get_icc_profile_size(handle);
    }
    return real()->get_error(handle) ? -1 : 0;
}

static void read_profile(lm_slide *slide, const lamella_image *image, void *profile, size_t size)
{
    lamella_error error;
    if (size == 0) {
        return;
    }
    if (!slide->error && !lamella_read_profile(image, profile, size, &error)) {
        lm_slide_fail(slide, error.message);
    }
    if (slide->error) {
        memset(profile, 0, size);
    }
}

void openslide_read_icc_profile(void *handle, void *profile)
{
    lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        read_profile(slide, slide->image, profile, slide->profile_size);
    } else if (real()->read_icc_profile) {
        real()->read_icc_profile(handle, profile);
    }
}

/* ---- Associated images ---- */

const char *const *openslide_get_associated_image_names(void *handle)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        return real()->get_associated_image_names(handle);
    }
    return slide->error ? no_names : slide->picture_names;
}

void openslide_get_associated_image_dimensions(void *handle, const char *name, int64_t *width,
                                               int64_t *height)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        real()->get_associated_image_dimensions(handle, name, width, height);
        return;
    }
    const lm_slide_picture *picture = slide->error ? NULL : lm_slide_find_picture(slide, name);
    give_size(picture ? lamella_image_info(picture->image)->levels : NULL, width, height);
}

void openslide_read_associated_image(void *handle, const char *name, uint32_t *argb)
{
    lm_slide *slide = lm_slide_of(handle);
    if (!slide) {
        real()->read_associated_image(handle, name, argb);
        return;
    }
    const lm_slide_picture *picture = lm_slide_find_picture(slide, name);
    if (picture && argb) {
        lm_slide_read_picture(slide, picture, argb);
    }
}

int64_t openslide_get_associated_image_icc_profile_size(void *handle, const char *name)
{
    const lm_slide *slide = lm_slide_of(handle);
    if (slide) {
        const lm_slide_picture *picture = slide->error ? NULL : lm_slide_find_picture(slide, name);
        return picture ? (int64_t)picture->profile_size : -1;
    }
    if (real()->get_associated_image_icc_profile_size) {
        return real()->get_associated_image_icc_profile_size(handle, name);
    }
    int64_t width, height;
    real()->get_associated_image_dimensions(handle, name, &width, &height);
    return width < 0 ? -1 : 0;
}

void openslide_read_associated_image_icc_profile(void *handle, const char *name, void *profile)
{
    lm_slide *slide = lm_slide_of(handle);
    const lm_slide_picture *picture = slide ? lm_slide_find_picture(slide, name) : NULL;
    if (picture) {
        read_profile(slide, picture->image, profile, picture->profile_size);
    } else if (!slide && real()->read_associated_image_icc_profile) {
        real()->read_associated_image_icc_profile(handle, name, profile);
    }
}

/* ---- Caches. Our slides share Lamella's budget, so only OpenSlide 4 has a use for one. ---- */

typedef struct {
    size_t bytes;
    void *_Atomic made; /* by OpenSlide, once one of its slides needs it */
} lazy_cache;

void *openslide_cache_create(size_t bytes)
{
    lazy_cache *cache = calloc(1, sizeof *cache);
    if (cache) {
        cache->bytes = bytes;
    }
    return cache;
}

void openslide_set_cache(void *handle, void *cache)
{
    lazy_cache *lazy = cache;
    if (!lazy || lm_slide_of(handle) || !real()->set_cache) {
        return;
    }
    if (!lazy->made) {
        void *none = NULL, *made = real()->cache_create(lazy->bytes);
        if (!atomic_compare_exchange_strong(&lazy->made, &none, made)) {
            real()->cache_release(made);
        }
    }
    real()->set_cache(handle, lazy->made);
}

void openslide_cache_release(void *cache)
{
    lazy_cache *lazy = cache;
    if (lazy && lazy->made) {
        real()->cache_release(lazy->made);
    }
    free(lazy);
}
