/* An image's extent in longitude and latitude, from points all over it. */
#include "tiles/geo/placement.h"

#include <math.h>

enum {
    STEPS = 32,
    /* A stretch of longitude this short with no point in it may be chance. */
    SMALLEST_GAP = 360 / STEPS + 2,
};

typedef struct {
    const lm_geo *geo;
    double width, height;
    double south, north;
    /* Of the points in each whole degree from -180. A degree with none has west above east. */
    double west[360], east[360];
    bool holed; /* some of the image is not on the Earth */
} survey;

static void add_point(survey *found, double lon, double lat)
{
    lon = remainder(lon, 360);
    const int degree = lm_clamp((int)floor(lon) + 180, 0, 359);
    found->west[degree] = fmin(found->west[degree], lon);
    found->east[degree] = fmax(found->east[degree], lon);
    found->south = fmin(found->south, fmax(lat, -90));
    found->north = fmax(found->north, fmin(lat, 90));
}

static bool survey_row(survey *found, double row, lm_error *error)
{
    double x[STEPS + 1];
    double y[STEPS + 1];
    for (int i = 0; i <= STEPS; i++) {
        x[i] = found->width * i / STEPS;
        y[i] = row;
    }
    if (!found->geo->transform(found->geo, LM_GEO_PIXEL_TO_LONLAT, STEPS + 1, x, y, error)) {
        return false;
    }
    for (int i = 0; i <= STEPS; i++) {
        /* Metres that were taken for degrees are far past a pole; a grid's rim is only just. */
        if (fabs(y[i]) < 100) {
            add_point(found, x[i], y[i]);
        } else {
            found->holed = true;
        }
    }
    return true;
}

/* Adds those of every second degree along a parallel that are in the image, and their surroundings.
 */
static bool survey_parallel(survey *found, double lat, double around, lm_error *error)
{
    double x[180];
    double y[180];
    for (int i = 0; i < 180; i++) {
        x[i] = 2 * i - 179;
        y[i] = lat;
    }
    if (!found->geo->transform(found->geo, LM_GEO_LONLAT_TO_PIXEL, 180, x, y, error)) {
        return false;
    }
    for (int i = 0; i < 180; i++) {
        if (x[i] >= 0 && x[i] <= found->width && y[i] >= 0 && y[i] <= found->height) {
            add_point(found, 2 * i - 179 - around, lat - around);
            add_point(found, 2 * i - 179 + around, lat + around);
        }
    }
    return true;
}

/* The image lies on the other side of the widest gap between its longitudes. */
static lm_geo_bounds enclose(const survey *found)
{
    lm_geo_bounds bounds = {-180, found->south, 180, found->north};
    double widest = SMALLEST_GAP;
    double last = NAN;
    for (int i = 0; i < 720; i++) {
        const double turn = i < 360 ? 0 : 360;
        const double west = found->west[i % 360];
        if (west > found->east[i % 360]) {
            continue;
        }
        if (west + turn - last > widest) {
            widest = west + turn - last;
            bounds.west = west;
            bounds.east = last > 180 ? last - 360 : last;
        }
        last = found->east[i % 360] + turn;
    }
    bounds.west = bounds.west == 180 ? -180 : bounds.west;
    bounds.east = bounds.east == -180 ? 180 : bounds.east;
    return bounds;
}

bool lm_geo_find_bounds(lm_geo *geo, const lm_layout *picture, lm_error *error)
{
    survey found = {geo, picture->width, picture->height, .south = INFINITY, .north = -INFINITY};
    for (int i = 0; i < 360; i++) {
        found.west[i] = INFINITY;
        found.east[i] = -INFINITY;
    }
    bool ok = true;
    for (int i = 0; ok && i <= STEPS; i++) {
        ok = survey_row(&found, found.height * i / STEPS, error);
    }
    /* The edge of a disc lies between the points. */
    for (int lat = -89; ok && found.holed && lat < 90; lat += 2) {
        ok = survey_parallel(&found, lat, 2, error);
    }
    if (!ok || !survey_parallel(&found, -90, 0, error) || !survey_parallel(&found, 90, 0, error)) {
        return false;
    }
    geo->bounds = enclose(&found);
    return found.south < found.north ||
           lm_fail(error, LM_ERROR_UNSUPPORTED, "its coordinates are not on the Earth in its CRS");
}
