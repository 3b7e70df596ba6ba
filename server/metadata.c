#include "server/metadata.h"

#include "config.h"
#include "server/json.h"
#include "server/text.h"
#include "tiles/view/view.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

uint64_t lm_served_version(const lm_image *image)
{
    const char *colour = image->colour.stored;
    const uint64_t file = XXH3_64bits_withSeed(colour, strlen(colour), image->version);
    return XXH3_64bits_withSeed(PACKAGE_VERSION, sizeof PACKAGE_VERSION, file);
}

lm_hex lm_hex_of(uint64_t value)
{
    lm_hex hex = {0};
    for (int i = 15; i >= 0; i--, value >>= 4) {
        hex.digits[i] = "0123456789abcdef"[value & 15];
    }
    return hex;
}

json_t *lm_image_url(const char *before, const char *id, const char *after)
{
    char *encoded = lm_url_encode(id);
    json_t *url = encoded ? json_sprintf("%s%s%s", before, encoded, after) : NULL;
    free(encoded);
    return url;
}

static json_t *known(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static json_t *describe_levels(const lm_image *image)
{
    json_t *levels = json_array();
    for (const lm_level *level = image->levels; level < image->levels + image->level_count;
         level++) {
        const lm_json_field fields[] = {
            {"width", json_integer(level->width)},
            {"height", json_integer(level->height)},
            {"downsample", json_real(level->downsample)},
            {"tile_width", json_integer(level->tile_width)},
            {"tile_height", json_integer(level->tile_height)},
            {"codec", json_string(level->codec)},
        };
        if (json_array_append_new(levels, lm_json_object(fields, LM_COUNT(fields))) != 0) {
            json_decref(levels);
            return NULL;
        }
    }
    return levels;
}

json_t *lm_metadata(const lm_image *image)
{
    static const char *const types[] = {
        [LM_SAMPLE_U8] = "uint8",   [LM_SAMPLE_I8] = "int8",    [LM_SAMPLE_U16] = "uint16",
        [LM_SAMPLE_I16] = "int16",  [LM_SAMPLE_U32] = "uint32", [LM_SAMPLE_I32] = "int32",
        [LM_SAMPLE_F32] = "float32"};
    const lm_layout *picture = &image->picture;
    const lm_hex version = lm_hex_of(lm_served_version(image));
    char tile_path[64];
    snprintf(tile_path, sizeof tile_path, "/{z}/{x}/{y}?version=%s", version.digits);
    const lm_json_field fields[] = {
        {"id", lm_json_text(image->id)},
        {"format", json_string(image->format)},
        {"width", json_integer(picture->width)},
        {"height", json_integer(picture->height)},
        {"bands", json_integer(picture->bands)},
        {"alpha", json_boolean(picture->alpha)},
        {"sample_type", json_string(types[picture->type])},
        {"bits", json_integer(image->precision)},
        {"levels", describe_levels(image)},
        {"tile_size", json_integer(LM_TILE_SIZE)},
        {"max_zoom", json_integer(lm_max_zoom(image, LM_TILE_SIZE))},
        {"mpp_x", known(image->mpp_x)},
        {"mpp_y", known(image->mpp_y)},
        {"magnification", known(image->magnification)},
        {"colour",
         json_pack("{ss ss}", "stored", image->colour.stored, "reason", image->colour.reason)},
        {"version", json_string(version.digits)},
        {"tiles", lm_image_url("/tiles/", image->id, tile_path)},
    };
    return lm_json_object(fields, LM_COUNT(fields));
}
