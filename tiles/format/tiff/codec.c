/* libtiff decodes only through a handle, and one on the real file would parse its directories again
 * for every read. So the handle is on a file of one directory in memory, which describes one strip.
 * It is in the host's byte order and has no predictor, so rows come out as they were compressed. */
#include "tiles/format/tiff/codec.h"

#include "tiles/format/tiff/client.h"

#include <stdlib.h>
#include <tiffio.h>

enum {
    MAX_ENTRIES = 12
};

typedef struct {
    uint16_t tag, type;
    uint32_t count, value;
} entry;

typedef struct {
    uint16_t order, version;
    uint32_t directory_offset;
    uint32_t lerc_parameters[2];
    uint16_t padding, entry_count;
    entry entries[MAX_ENTRIES + 1]; /* a zeroed one ends the chain */
} tiny_tiff;

struct lm_tiff_codec {
    TIFF *handle;
    lm_tiff_client client;
    uint16_t compression;
    tiny_tiff file;
};

bool lm_tiff_codec_exists(uint16_t compression)
{
    return TIFFIsCODECConfigured(compression) &&
           strcmp(lm_tiff_compression_name(compression), "unknown") != 0;
}

static void add(tiny_tiff *file, uint16_t tag, uint32_t value)
{
    file->entries[file->entry_count++] = (entry){tag, TIFF_LONG, 1, value};
}

static void describe(tiny_tiff *file, const lm_tiff_storage *storage, const lm_row_form *form,
                     uint32_t rows)
{
    const bool colour = form->samples == 3 || form->samples == 4;
    *file = (tiny_tiff){.order = LM_HOST_IS_BIG_ENDIAN ? TIFF_BIGENDIAN : TIFF_LITTLEENDIAN,
                        .version = TIFF_VERSION_CLASSIC,
                        .directory_offset = offsetof(tiny_tiff, entry_count),
                        .lerc_parameters = {LERC_VERSION_2_4, storage->codec_option}};
    add(file, TIFFTAG_IMAGEWIDTH, form->width);
    add(file, TIFFTAG_IMAGELENGTH, rows);
    add(file, TIFFTAG_BITSPERSAMPLE, form->bits);
    add(file, TIFFTAG_COMPRESSION, storage->compression);
    add(file, TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    add(file, TIFFTAG_STRIPOFFSETS, 1);
    add(file, TIFFTAG_SAMPLESPERPIXEL, form->samples);
    add(file, TIFFTAG_STRIPBYTECOUNTS, 1);
    if (storage->compression == COMPRESSION_CCITTFAX3) {
        add(file, TIFFTAG_GROUP3OPTIONS, storage->codec_option);
    }
    /* LERC keeps alpha as its mask. */
    if (form->samples == 2 || form->samples == 4) {
        add(file, TIFFTAG_EXTRASAMPLES, storage->last_extra_sample);
    }
    add(file, TIFFTAG_SAMPLEFORMAT, form->format);
    if (storage->compression == COMPRESSION_LERC) {
        file->entries[file->entry_count++] =
            (entry){TIFFTAG_LERC_PARAMETERS, TIFF_LONG, 2, offsetof(tiny_tiff, lerc_parameters)};
    }
}

static bool read_tiny(void *context, uint64_t offset, void *buffer, size_t size, lm_error *error)
{
    (void)error;
    memcpy(buffer, (const uint8_t *)context + offset, size);
    return true;
}

lm_tiff_codec *lm_tiff_codec_open(const lm_tiff_storage *storage, const lm_row_form *form,
                                  uint32_t rows, lm_error *error)
{
    lm_tiff_codec *codec = malloc(sizeof *codec);
    if (!codec) {
        (void)lm_fail_memory(error);
        return NULL;
    }
    describe(&codec->file, storage, form, rows);
    codec->compression = storage->compression;
    codec->client = (lm_tiff_client){.reader = {read_tiny, &codec->file, sizeof codec->file}};
    codec->handle = lm_tiff_client_open(&codec->client, 0);
    if (!codec->handle) {
        lm_tiff_fail_data(&codec->client, codec->compression, error);
        free(codec);
        return NULL;
    }
    return codec;
}

void lm_tiff_codec_close(lm_tiff_codec *codec)
{
    if (codec) {
        TIFFClose(codec->handle);
        free(codec);
    }
}

/* Some codecs complain and carry on, and some stop early without a word: what they leave out must
 * not be another image's pixels. */
bool lm_tiff_decompress(lm_tiff_codec *codec, uint8_t *bytes, size_t size, uint8_t *out,
                        size_t out_size, lm_error *error)
{
    codec->client.complaint[0] = '\0';
    memset(out, 0, out_size);
    return (TIFFReadFromUserBuffer(codec->handle, 0, bytes, (tmsize_t)size, out,
                                   (tmsize_t)out_size) &&
            !codec->client.complaint[0]) ||
           lm_tiff_fail_data(&codec->client, codec->compression, error);
}
