/* /tiles/{id}/{z}/{x}/{y}[.jpg|.jpeg|.png] */
#include "server/protocol/routes.h"

typedef struct {
    const char *id;
    uint32_t zoom, column, row, size;
    lm_encoding encoding;
} tile_address;

/* Cuts the last segment off a path, which becomes NULL when nothing is left. */
static char *cut_segment(char **path)
{
    char *whole = *path;
    char *slash = whole ? strrchr(whole, '/') : NULL;
    if (!slash) {
        *path = NULL;
        return whole;
    }
    *slash = '\0';
    return slash + 1;
}

/* Map viewers do ask for negative tiles. Those, and huge ones, are outside every grid. */
static bool read_coordinate(const char *text, uint32_t *coordinate, lm_error *error)
{
    const char *digits = text + (*text == '-');
    if (!*digits || digits[strspn(digits, "0123456789")]) {
        return lm_fail(error, LM_ERROR_ARGUMENT,
                       "\"%.40s\" is not a number; a tile is /tiles/{id}/{z}/{x}/{y}", text);
    }
    return lm_parse_number(text, 0, UINT32_MAX, coordinate, NULL) ||
           lm_fail(error, LM_ERROR_NOT_FOUND, "%.40s is outside the tile grid", text);
}

static bool read_extension(char *name, uint8_t *format, lm_error *error)
{
    static const char *const extensions[] = {"jpg", "jpeg", "png", NULL};
    static const uint8_t formats[] = {LM_FORMAT_JPEG, LM_FORMAT_JPEG, LM_FORMAT_PNG};
    char *dot = strchr(name, '.');
    uint32_t index;
    if (dot && !lm_parse_choice(dot + 1, extensions, &index, error)) {
        lm_error_prefix(error, "tile format");
        return false;
    }
    *format = dot ? formats[index] : LM_FORMAT_AUTO;
    if (dot) {
        *dot = '\0';
    }
    return true;
}

static bool read_path(const lm_request *request, char *path, tile_address *tile, lm_error *error)
{
    char *row = cut_segment(&path);
    const char *column = cut_segment(&path);
    const char *zoom = cut_segment(&path);
    tile->id = path ? path : lm_catalog_single_id(request->service->catalog);
    if (!zoom || !tile->id) {
        return lm_fail(error, LM_ERROR_NOT_FOUND, "a tile is /tiles/{id}/{z}/{x}/{y}");
    }
    return read_extension(row, &tile->encoding.format, error) &&
           read_coordinate(zoom, &tile->zoom, error) &&
           read_coordinate(column, &tile->column, error) && read_coordinate(row, &tile->row, error);
}

static bool read_parameters(const lm_request *request, tile_address *tile, lm_error *error)
{
    /* Both give the stored colours: no profile is applied. */
    static const char *const colour_spaces[] = {"srgb", "raw", NULL};
    uint32_t quality = LM_DEFAULT_QUALITY, colour_space;
    tile->size = LM_TILE_SIZE;
    if (!lm_request_number(request, "size", LM_MIN_TILE_SIZE, LM_MAX_VIEW_SIZE, &tile->size,
                           error) ||
        !lm_request_number(request, "quality", 1, 100, &quality, error) ||
        !lm_request_choice(request, "icc", colour_spaces, &colour_space, error)) {
        return false;
    }
    tile->encoding.quality = tile->encoding.format == LM_FORMAT_PNG ? 0 : (uint8_t)quality;
    return true;
}

bool lm_get_tile(lm_request *request, char *path, lm_error *error)
{
    tile_address tile;
    lm_view view;
    if (!read_path(request, path, &tile, error) || !read_parameters(request, &tile, error) ||
        !lm_request_open(request, tile.id, error) ||
        !lm_view_of_tile(request->image, tile.zoom, tile.column, tile.row, tile.size, tile.encoding,
                         &view, error)) {
        return false;
    }
    lm_request_show(request, &view);
    return true;
}
