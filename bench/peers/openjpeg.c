/* OpenJPEG as a peer. At a depth above 1, threads share an image's tiles, each with its own codec:
 * the library's own threads take one code-block at a time, and leave the rest of a tile serial. */
#include "bench/peers/harness.h"

#include <err.h>
#include <openjpeg.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct lm_peer {
    unsigned depth;
    pthread_t *threads;
    lm_peer_bytes source, pixels;
    size_t width, height, sample_size;
    unsigned tile_count;
    atomic_uint next_tile;
};

typedef struct {
    lm_peer_bytes source;
    size_t position;
    opj_stream_t *stream;
    opj_codec_t *codec;
    opj_image_t *image;
} reader;

static void require(bool done)
{
    if (!done) {
        errx(EXIT_FAILURE, "OpenJPEG cannot decode the file");
    }
}

static OPJ_SIZE_T read_bytes(void *buffer, OPJ_SIZE_T wanted, void *context)
{
    reader *in = context;
    if (in->position >= in->source.size) {
        return (OPJ_SIZE_T)-1;
    }
    const size_t left = in->source.size - in->position, count = wanted < left ? wanted : left;
    memcpy(buffer, in->source.data + in->position, count);
    in->position += count;
    return count;
}

static OPJ_OFF_T skip_bytes(OPJ_OFF_T count, void *context)
{
    ((reader *)context)->position += count;
    return count;
}

static OPJ_BOOL seek_to(OPJ_OFF_T position, void *context)
{
    ((reader *)context)->position = position;
    return OPJ_TRUE;
}

static void open_reader(reader *in, lm_peer_bytes source)
{
    *in = (reader){
        .source = source,
        .stream = opj_stream_create(1 << 14, OPJ_TRUE),
        .codec = opj_create_decompress(source.data[0] == 0xFF ? OPJ_CODEC_J2K : OPJ_CODEC_JP2),
    };
    require(in->stream && in->codec);
    opj_stream_set_user_data(in->stream, in, NULL);
    opj_stream_set_user_data_length(in->stream, source.size);
    opj_stream_set_read_function(in->stream, read_bytes);
    opj_stream_set_skip_function(in->stream, skip_bytes);
    opj_stream_set_seek_function(in->stream, seek_to);
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    require(opj_setup_decoder(in->codec, &parameters) &&
            opj_read_header(in->stream, in->codec, &in->image));
}

static void close_reader(reader *in)
{
    opj_image_destroy(in->image);
    opj_destroy_codec(in->codec);
    opj_stream_destroy(in->stream);
}

static void make_room(lm_peer *peer, const opj_image_t *image)
{
    peer->width = image->x1;
    peer->height = image->y1;
    peer->sample_size = image->comps[0].prec > 8 ? 2 : 1;
    const size_t size = peer->width * peer->height * peer->sample_size * image->numcomps;
    if (size != peer->pixels.size) {
        free(peer->pixels.data);
        peer->pixels = (lm_peer_bytes){lm_peer_allocate(size, 1), size};
    }
}

static void pack_row(void *restrict row, const OPJ_INT32 *restrict samples, size_t count,
                     size_t sample_size)
{
    for (size_t x = 0; sample_size == 1 && x < count; x++) {
        ((uint8_t *)row)[x] = (uint8_t)samples[x];
    }
    for (size_t x = 0; sample_size == 2 && x < count; x++) {
        ((uint16_t *)row)[x] = (uint16_t)samples[x];
    }
}

static void pack(const lm_peer *peer, const opj_image_t *image)
{
    for (size_t c = 0; c < image->numcomps; c++) {
        const opj_image_comp_t *plane = &image->comps[c];
        for (size_t y = 0; y < plane->h; y++) {
            const size_t first = (c * peer->height + plane->y0 + y) * peer->width + plane->x0;
            pack_row(peer->pixels.data + first * peer->sample_size, plane->data + y * plane->w,
                     plane->w, peer->sample_size);
        }
    }
}

static void *decode_tiles(void *context)
{
    lm_peer *peer = context;
    reader in;
    open_reader(&in, peer->source);
    for (unsigned tile; (tile = atomic_fetch_add(&peer->next_tile, 1)) < peer->tile_count;) {
        require(opj_get_decoded_tile(in.codec, in.stream, in.image, tile));
        pack(peer, in.image);
    }
    close_reader(&in);
    return NULL;
}

static void share_tiles(lm_peer *peer, const reader *in)
{
    opj_codestream_info_v2_t *info = opj_get_cstr_info(in->codec);
    require(info != NULL);
    peer->source = in->source;
    peer->tile_count = info->tw * info->th;
    peer->next_tile = 0;
    opj_destroy_cstr_info(&info);
    for (unsigned i = 0; i < peer->depth; i++) {
        require(pthread_create(&peer->threads[i], NULL, decode_tiles, peer) == 0);
    }
    for (unsigned i = 0; i < peer->depth; i++) {
        pthread_join(peer->threads[i], NULL);
    }
}

const char *lm_peer_start(void)
{
    return opj_version();
}

lm_peer *lm_peer_create(unsigned depth)
{
    lm_peer *peer = lm_peer_allocate(1, sizeof *peer);
    peer->depth = depth;
    peer->threads = lm_peer_allocate(depth, sizeof *peer->threads);
    return peer;
}

void lm_peer_destroy(lm_peer *peer)
{
    free(peer->pixels.data);
    free(peer->threads);
    free(peer);
}

void lm_peer_decode(lm_peer *peer, lm_peer_bytes codestream)
{
    reader in;
    open_reader(&in, codestream);
    make_room(peer, in.image);
    if (peer->depth > 1) {
        share_tiles(peer, &in);
    } else {
        require(opj_decode(in.codec, in.stream, in.image));
        pack(peer, in.image);
    }
    close_reader(&in);
}

lm_peer_bytes lm_peer_finish(lm_peer *peer)
{
    return peer->pixels;
}
