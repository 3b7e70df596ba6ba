/* Any other TIFF file: a pyramid as libvips, tifffile or GDAL writes it, or one plain picture. */
#include "tiles/format/tiff/details.h"
#include "tiles/format/tiff/pyramid.h"
#include "tiles/format/tiff/sidecar.h"
#include "tiles/geo/dataset.h"

#include <stdlib.h>
#include <strings.h>
#include <tiff.h>

/* Writers put in 72 or 300 dots an inch when they know nothing. */
#define MAX_PLAUSIBLE_MPP 25.0

/* GDAL keeps overviews and masks that were added later in files beside the image. */
enum {
    OVERVIEWS,
    MASK,
    MASK_OVERVIEWS,
};

static const struct {
    const char *suffix;
    lm_tiff_role role;
} sidecar_kinds[] = {
    [OVERVIEWS] = {".ovr", LM_ROLE_OPEN},
    [MASK] = {".msk", LM_ROLE_MASK},
    [MASK_OVERVIEWS] = {".msk.ovr", LM_ROLE_MASK},
};

static bool claims(const lm_tiff *tiff)
{
    (void)tiff;
    return true;
}

static void expect_sidecars(const lm_image_file *file)
{
    for (size_t i = 0; i < LM_COUNT(sidecar_kinds); i++) {
        lm_tiff_expect_sidecar(file, sidecar_kinds[i].suffix);
    }
    lm_sidecars_expect(&file->settings, file->image.id);
}

/* Overviews only save time, so the image does without those that cannot be read. */
static bool add_sidecar(lm_image_file *file, lm_tiff_choice *choice, size_t kind, lm_tiff *tiff,
                        lm_error *error)
{
    const lm_tiff_role role = sidecar_kinds[kind].role;
    lm_error cause;
    if (!lm_tiff_read_sidecar(file, sidecar_kinds[kind].suffix, tiff, &cause)) {
        return (role == LM_ROLE_OPEN && cause.code == LM_ERROR_DAMAGED) ||
               lm_fail(error, cause.code, "%s", cause.message);
    }
    choice->dialect = tiff->count ? LM_DIALECT_GEO : choice->dialect;
    return lm_tiff_add_pages(choice, tiff, role, error);
}

/* tifffile describes an array as {"shape": [2, 3, 512, 512], "axes": "ZCYX"}. */
static uint32_t count_shaped_channels(const char *description)
{
    static const char key[] = "{\"shape\": [";
    uint32_t sizes[3] = {1, 1, 1};
    if (strncmp(description, key, strlen(key)) != 0 || !strstr(description, "CYX\"")) {
        return 1;
    }
    char *end;
    for (const char *at = description + strlen(key);; at = end + 1) {
        sizes[0] = sizes[1];
        sizes[1] = sizes[2];
        sizes[2] = (uint32_t)strtoul(at, &end, 10);
        if (*end != ',') {
            return sizes[0];
        }
    }
}

/* Pages of one size are focal planes, unless their writer says that they are channels. */
static uint32_t count_channels(const lm_tiff *tiff)
{
    static const char key[] = "\nchannels=";
    const char *description = tiff->directories[0].description;
    const char *line = strncmp(description, "ImageJ=", 7) == 0 ? strstr(description, key) : NULL;
    if (strncmp(tiff->texts[LM_TIFF_SOFTWARE].value, "PerkinElmer-QPI", 15) == 0) {
        return 0;
    }
    if (tiff->count == 1 || tiff->directories[0].storage.samples > 1) {
        return 1;
    }
    return line ? (uint32_t)strtoul(line + strlen(key), NULL, 10)
                : count_shaped_channels(description);
}

/* ImageJ keeps its unit in the description. */
static double read_mpp(const lm_tiff *tiff, size_t axis)
{
    const char *text = tiff->directories[0].description;
    double unit = tiff->resolution_unit == RESUNIT_INCH ? 25400 : 10000;
    if (tiff->resolution_unit == RESUNIT_NONE) {
        unit = strstr(text, "\nunit=micron") || strstr(text, "\nunit=um\n") ||
               strstr(text, "\nunit=\\u00B5m");
    }
    const double mpp = unit / tiff->rationals[axis];
    return mpp > 0 && mpp <= MAX_PLAUSIBLE_MPP ? mpp : 0;
}

static bool open_chosen(lm_image_file *file, lm_tiff_choice *choice, lm_tiff *sidecars,
                        lm_error *error)
{
    expect_sidecars(file);
    if (!lm_tiff_add_pages(choice, choice->tiff, LM_ROLE_OPEN, error) ||
        !lm_tiff_choose_base(choice, count_channels(choice->tiff), error)) {
        return false;
    }
    for (size_t i = 0; i < LM_COUNT(sidecar_kinds); i++) {
        if (!add_sidecar(file, choice, i, &sidecars[i], error)) {
            return false;
        }
    }
    lm_tiff_choose_levels(choice);
    if (sidecars[MASK].count > 0 && !choice->masks[0]) {
        const lm_tiff_storage *full = &choice->slots[0]->storage;
        return lm_tiff_refuse_mask(&sidecars[MASK], full->width, full->height, error);
    }
    return lm_tiff_read_nodata(&file->image, choice->slots[0], error) &&
           lm_tiff_pyramid_open(file, choice, error) &&
           lm_tiff_read_bands(file, choice->slots[0], error);
}

static bool open_tiff(lm_image_file *file, const lm_tiff *tiff, lm_error *error)
{
    if (tiff->vendor) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED,
                       "a %s file, which would be read wrongly as a plain TIFF", tiff->vendor);
    }
    const char *suffix = strrchr(file->image.id, '.');
    if (suffix && strcasecmp(suffix, ".vsi") == 0) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED,
                       "Olympus VSI is not supported: this file holds only previews, which can "
                       "show the label");
    }
    const lm_tiff_directory *first = &tiff->directories[0];
    const bool has_geo_keys = first->fields[LM_TIFF_GEO_KEYS].count > 0;
    file->image.format = has_geo_keys ? "geotiff" : "tiff";
    file->may_be_georeferenced = true;
    if (!has_geo_keys && read_mpp(tiff, 0) > 0 && read_mpp(tiff, 1) > 0) {
        file->image.mpp_x = read_mpp(tiff, 0);
        file->image.mpp_y = read_mpp(tiff, 1);
    }
    lm_tiff sidecars[LM_COUNT(sidecar_kinds)] = {0};
    lm_tiff_choice choice = {tiff,
                             .dialect = tiff->from_gdal ? LM_DIALECT_GEO : LM_DIALECT_GENERIC};
    const bool ok = open_chosen(file, &choice, sidecars, error);
    lm_tiff_choice_free(&choice);
    for (size_t i = 0; i < LM_COUNT(sidecars); i++) {
        lm_tiff_free(&sidecars[i]);
    }
    return ok;
}

const lm_file_format lm_tiff_format = {
    LM_TIFF_PYRAMID_FUNCTIONS,
    .claims = claims,
    .open = open_tiff,
    .tile_missing = lm_tiff_tile_missing,
};
