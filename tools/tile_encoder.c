#include "tools/tile_encoder.h"

#include <openjpeg.h>
#include <stdlib.h>

static OPJ_SIZE_T append(void *bytes, OPJ_SIZE_T size, void *context)
{
    slide_tile *tile = context;
    uint8_t *grown = realloc(tile->bytes, tile->size + size);
    if (!grown) {
        return (OPJ_SIZE_T)-1;
    }
    memcpy(grown + tile->size, bytes, size);
    *tile = (slide_tile){grown, tile->size + size};
    return size;
}

static void fill_rgb(opj_image_t *image, const uint8_t *rgb, size_t pixels)
{
    for (size_t i = 0; i < pixels * 3; i++) {
        image->comps[i % 3].data[i / 3] = rgb[i];
    }
}

static int32_t weigh(const uint8_t *rgb, double red, double green, double blue, double offset)
{
    return lm_clamp((int32_t)(red * rgb[0] + green * rgb[1] + blue * rgb[2] + offset + 0.5), 0,
                    255);
}

/* JFIF's full-range conversion, with the chroma of each pair of pixels averaged. */
static void fill_ycbcr(opj_image_t *image, const uint8_t *rgb, size_t pixels)
{
    for (size_t i = 0; i < pixels; i++) {
        image->comps[0].data[i] = weigh(rgb + i * 3, 0.299, 0.587, 0.114, 0);
    }
    for (size_t i = 0; i < pixels / 2; i++) {
        uint8_t mean[3];
        for (size_t band = 0; band < 3; band++) {
            mean[band] = (uint8_t)((rgb[i * 6 + band] + rgb[i * 6 + 3 + band] + 1) / 2);
        }
        image->comps[1].data[i] = weigh(mean, -0.168736, -0.331264, 0.5, 128);
        image->comps[2].data[i] = weigh(mean, 0.5, -0.418688, -0.081312, 128);
    }
}

static opj_image_t *make_image(const slide_options *options, const uint8_t *rgb)
{
    const uint32_t size = options->tile_size;
    const bool ycbcr = options->compression == SLIDE_YCBCR;
    opj_image_cmptparm_t components[3];
    for (size_t i = 0; i < 3; i++) {
        const uint32_t dx = ycbcr && i > 0 ? 2 : 1;
        components[i] =
            (opj_image_cmptparm_t){.dx = dx, .dy = 1, .w = size / dx, .h = size, .prec = 8};
    }
    opj_image_t *image = opj_image_create(3, components, OPJ_CLRSPC_UNSPECIFIED);
    if (image) {
        image->x1 = image->y1 = size;
        (ycbcr ? fill_ycbcr : fill_rgb)(image, rgb, (size_t)size * size);
    }
    return image;
}

static void set_parameters(const slide_options *options, opj_cparameters_t *parameters)
{
    opj_set_default_encoder_parameters(parameters);
    parameters->irreversible = !options->lossless;
    parameters->tcp_mct = (char)(options->compression != SLIDE_YCBCR);
    parameters->numresolution = (int)options->resolutions;
    parameters->tcp_numlayers = 1;
    parameters->tcp_rates[0] = options->lossless ? 0 : (float)options->ratio;
    parameters->cp_disto_alloc = 1;
}

bool slide_encode_tile(const slide_options *options, const uint8_t *rgb, slide_tile *tile)
{
    opj_cparameters_t parameters;
    set_parameters(options, &parameters);
    opj_image_t *image = make_image(options, rgb);
    opj_codec_t *codec = opj_create_compress(OPJ_CODEC_J2K);
    opj_stream_t *stream = opj_stream_create(1 << 16, OPJ_FALSE);
    bool ok = image && codec && stream;
    if (ok) {
        opj_stream_set_user_data(stream, tile, NULL);
        opj_stream_set_write_function(stream, append);
        ok = opj_setup_encoder(codec, &parameters, image) &&
             opj_start_compress(codec, image, stream) && opj_encode(codec, stream) &&
             opj_end_compress(codec, stream);
    }
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    opj_image_destroy(image);
    return ok;
}
