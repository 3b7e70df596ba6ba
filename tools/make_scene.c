/* Writes a generated satellite scene, for a first try of the map. */
#include "tools/island.h"

#include <math.h>
#include <openjpeg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    FULL_REFLECTANCE = 10000,
    TILE_SIDE = 512,
    /* The swath ends across the top left corner, which has no data. */
    CORNER_WIDTH = 260,
    CORNER_SLOPE = 4,
};

static const char usage[] =
    "Usage: make-scene OUT.jp2\n"
    "Writes a generated island in red, green, blue and near infrared, and OUT.jp2.aux.xml,\n"
    "which names the bands and puts it in the open Atlantic.\n";

static opj_image_t *paint(void)
{
    opj_image_cmptparm_t components[ISLAND_BANDS];
    for (size_t i = 0; i < ISLAND_BANDS; i++) {
        components[i] = (opj_image_cmptparm_t){
            .dx = 1, .dy = 1, .w = ISLAND_WIDTH, .h = ISLAND_HEIGHT, .prec = 15};
    }
    opj_image_t *image = opj_image_create(ISLAND_BANDS, components, OPJ_CLRSPC_SRGB);
    if (!image) {
        return NULL;
    }
    image->x1 = ISLAND_WIDTH;
    image->y1 = ISLAND_HEIGHT;
    for (uint32_t y = 0; y < ISLAND_HEIGHT; y++) {
        spectrum row[ISLAND_WIDTH];
        island_paint_row(y, row);
        for (uint32_t x = 0; x < ISLAND_WIDTH; x++) {
            const float gain = x + y / CORNER_SLOPE < CORNER_WIDTH ? 0 : FULL_REFLECTANCE;
            for (size_t band = 0; band < ISLAND_BANDS; band++) {
                image->comps[band].data[y * ISLAND_WIDTH + x] =
                    (int32_t)ceilf(row[x].bands[band] * gain);
            }
        }
    }
    return image;
}

/* Losslessly, so that nodata stays exact. */
static bool write_pixels(const char *path)
{
    opj_cparameters_t parameters;
    opj_set_default_encoder_parameters(&parameters);
    parameters.tcp_numlayers = parameters.cp_disto_alloc = 1;
    parameters.tcp_mct = 1;
    parameters.numresolution = 5;
    parameters.tile_size_on = OPJ_TRUE;
    parameters.cp_tdx = parameters.cp_tdy = TILE_SIDE;
    opj_stream_t *stream = opj_stream_create_default_file_stream(path, OPJ_FALSE);
    opj_image_t *image = stream ? paint() : NULL;
    opj_codec_t *codec = opj_create_compress(OPJ_CODEC_JP2);
    bool ok = image && codec && opj_setup_encoder(codec, &parameters, image);
    if (ok) {
        opj_codec_set_threads(codec, (int)sysconf(_SC_NPROCESSORS_ONLN));
        ok = opj_start_compress(codec, image, stream) && opj_encode(codec, stream) &&
             opj_end_compress(codec, stream);
    }
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    opj_image_destroy(image);
    return ok;
}

static bool write_sidecar(const char *image_path)
{
    static const char *const names[ISLAND_BANDS] = {"red", "green", "blue", "nir"};
    char *path;
    if (asprintf(&path, "%s.aux.xml", image_path) < 0) {
        return false;
    }
    FILE *file = fopen(path, "we");
    free(path);
    if (!file) {
        return false;
    }
    fputs("<PAMDataset>\n  <SRS>EPSG:32626</SRS>\n"
          "  <GeoTransform>600000, 10, 0, 4400040, 0, -10</GeoTransform>\n",
          file);
    for (int band = 0; band < ISLAND_BANDS; band++) {
        fprintf(file,
                "  <PAMRasterBand band=\"%d\">\n    <Description>%s</Description>\n"
                "    <NoDataValue>0</NoDataValue>\n    <Scale>%g</Scale>\n  </PAMRasterBand>\n",
                band + 1, names[band], 1.0 / FULL_REFLECTANCE);
    }
    fputs("</PAMDataset>\n", file);
    return fclose(file) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (!write_pixels(argv[1]) || !write_sidecar(argv[1])) {
        fprintf(stderr, "make-scene: cannot write %s\n", argv[1]);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
