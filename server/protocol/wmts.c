/* /wmts/{id}/WMTSCapabilities.xml: WMTS 1.0.0 (OGC 07-057r7), RESTful. Its tiles are /tiles'. */
#include "server/protocol/layer.h"
#include "server/protocol/picture.h"
#include "server/protocol/routes.h"
#include "server/text.h"

#include <stdlib.h>

#define MERCATOR "urn:ogc:def:crs:EPSG::3857"

/* The standard's scales assume pixels of this many metres. */
static const double STANDARD_PIXEL = 0.00028;

typedef struct {
    FILE *stream;
    const lm_layer *layer;
    const char *id;
    const char *name; /* the id, percent-encoded: some clients put it in URLs as it is */
    char matrix_set[32];
} document;

/* XML cannot hold control characters, nor bytes that are not UTF-8. */
static bool suits_xml(const char *text)
{
    json_t *string = json_string(text);
    bool suits = string && !strstr(text, "\xEF\xBF\xBE") && !strstr(text, "\xEF\xBF\xBF");
    json_decref(string);
    for (; *text && suits; text++) {
        suits = (unsigned char)*text >= ' ';
    }
    return suits;
}

static void write_text(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '&') {
            fputs("&amp;", stream);
        } else if (strchr("<>\"", *text)) {
            fprintf(stream, "&#%d;", *text);
        } else {
            fputc(*text, stream);
        }
    }
}

static void write_title(const document *xml)
{
    fputs("<ows:Title>", xml->stream);
    write_text(xml->stream, suits_xml(xml->id) ? xml->id : xml->name);
    fputs("</ows:Title>\n", xml->stream);
}

static void write_corners(FILE *stream, lm_geo_bounds bounds)
{
    fprintf(stream,
            "<ows:LowerCorner>%.15g %.15g</ows:LowerCorner>\n"
            "<ows:UpperCorner>%.15g %.15g</ows:UpperCorner>\n",
            bounds.west, bounds.south, bounds.east, bounds.north);
}

static void write_resource(const document *xml, const lm_layer_format *format)
{
    fprintf(xml->stream, "<ResourceURL format=\"%s\" resourceType=\"tile\" template=\"",
            format->type);
    write_text(xml->stream, xml->layer->tiles);
    fprintf(xml->stream, "{TileMatrix}/{TileCol}/{TileRow}%s", format->extension);
    write_text(xml->stream, xml->layer->query);
    fputs("\"/>\n", xml->stream);
}

static void write_layer(const document *xml)
{
    static const lm_layer_format usual[] = {{".png", "image/png"}, {".jpg", "image/jpeg"}};
    const lm_layer *layer = xml->layer;
    const lm_layer_format *formats = layer->format.type ? &layer->format : usual;
    const size_t count = layer->format.type ? 1 : LM_COUNT(usual);
    fputs("<Layer>\n", xml->stream);
    write_title(xml);
    fputs("<ows:WGS84BoundingBox>\n", xml->stream);
    write_corners(xml->stream, lm_unwrapped_bounds(layer->map->degrees, 180));
    fprintf(xml->stream,
            "</ows:WGS84BoundingBox>\n<ows:Identifier>%s</ows:Identifier>\n"
            "<ows:BoundingBox crs=\"" MERCATOR "\">\n",
            xml->name);
    write_corners(xml->stream, lm_unwrapped_bounds(layer->map->metres, LM_MERCATOR_EDGE));
    fputs("</ows:BoundingBox>\n"
          "<Style isDefault=\"true\"><ows:Identifier>default</ows:Identifier></Style>\n",
          xml->stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(xml->stream, "<Format>%s</Format>\n", formats[i].type);
    }
    fprintf(xml->stream,
            "<TileMatrixSetLink><TileMatrixSet>%s</TileMatrixSet></TileMatrixSetLink>\n",
            xml->matrix_set);
    for (size_t i = 0; i < count; i++) {
        write_resource(xml, &formats[i]);
    }
    fputs("</Layer>\n", xml->stream);
}

static void write_matrix(FILE *stream, uint32_t zoom, uint32_t size)
{
    const lm_map_area first = lm_map_tile_area(zoom, 0, 0, size);
    fprintf(stream,
            "<TileMatrix>\n<ows:Identifier>%u</ows:Identifier>\n"
            "<ScaleDenominator>%.17g</ScaleDenominator>\n"
            "<TopLeftCorner>%.17g %.17g</TopLeftCorner>\n"
            "<TileWidth>%u</TileWidth>\n<TileHeight>%u</TileHeight>\n"
            "<MatrixWidth>%u</MatrixWidth>\n<MatrixHeight>%u</MatrixHeight>\n</TileMatrix>\n",
            zoom, first.pixel_metres / STANDARD_PIXEL, first.west, first.north, size, size,
            1U << zoom, 1U << zoom);
}

static void write_matrix_set(const document *xml)
{
    fprintf(xml->stream,
            "<TileMatrixSet>\n<ows:Identifier>%s</ows:Identifier>\n"
            "<ows:SupportedCRS>" MERCATOR "</ows:SupportedCRS>\n",
            xml->matrix_set);
    if (xml->layer->tile_size == LM_TILE_SIZE) {
        fputs("<WellKnownScaleSet>urn:ogc:def:wkss:OGC:1.0:GoogleMapsCompatible"
              "</WellKnownScaleSet>\n",
              xml->stream);
    }
    for (uint32_t zoom = 0; zoom <= xml->layer->max_zoom; zoom++) {
        write_matrix(xml->stream, zoom, xml->layer->tile_size);
    }
    fputs("</TileMatrixSet>\n", xml->stream);
}

static void write_capabilities(const document *xml)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
          "<Capabilities xmlns=\"http://www.opengis.net/wmts/1.0\""
          " xmlns:ows=\"http://www.opengis.net/ows/1.1\" version=\"1.0.0\">\n"
          "<ows:ServiceIdentification>\n",
          xml->stream);
    write_title(xml);
    fputs("<ows:ServiceType>OGC WMTS</ows:ServiceType>\n"
          "<ows:ServiceTypeVersion>1.0.0</ows:ServiceTypeVersion>\n"
          "</ows:ServiceIdentification>\n<Contents>\n",
          xml->stream);
    write_layer(xml);
    write_matrix_set(xml);
    fputs("</Contents>\n</Capabilities>\n", xml->stream);
}

/* NULL without memory. */
static char *capabilities_of(const char *id, const lm_layer *layer)
{
    char *text = NULL, *name = lm_url_encode(id);
    size_t size;
    document xml = {name ? open_memstream(&text, &size) : NULL, layer, id, name, ""};
    snprintf(xml.matrix_set, sizeof xml.matrix_set,
             layer->tile_size == LM_TILE_SIZE ? "WebMercatorQuad" : "WebMercatorQuad%u",
             layer->tile_size);
    if (xml.stream) {
        write_capabilities(&xml);
        const bool failed = ferror(xml.stream);
        if (fclose(xml.stream) != 0 || failed) {
            free(text);
            text = NULL;
        }
    }
    free(name);
    return text;
}

bool lm_get_wmts(lm_request *request, char *path, lm_error *error)
{
    if (!lm_cut_suffix(path, "/WMTSCapabilities.xml")) {
        return lm_fail(error, LM_ERROR_NOT_FOUND, "WMTS is at /wmts/{id}/WMTSCapabilities.xml");
    }
    lm_layer layer;
    const bool answered =
        lm_request_layer(request, path, &layer, error) && lm_require_map(request->image, error) &&
        (layer.map || lm_fail(error, LM_ERROR_ARGUMENT, "grid: WMTS has only mercator")) &&
        lm_reply_text(&request->reply, "application/xml", capabilities_of(path, &layer), error);
    lm_layer_free(&layer);
    return answered;
}
