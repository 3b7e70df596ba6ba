/* libtiff's codecs, for bytes in memory. A handle belongs to one thread and one read. */
#ifndef LM_TILES_FORMAT_TIFF_CODEC_H
#define LM_TILES_FORMAT_TIFF_CODEC_H

#include "tiles/format/tiff/samples.h"

typedef struct lm_tiff_codec lm_tiff_codec;

bool lm_tiff_codec_exists(uint16_t compression);

/* For tiles or strips of that many rows. */
lm_tiff_codec *lm_tiff_codec_open(const lm_tiff_storage *storage, const lm_row_form *form,
                                  uint32_t rows, lm_error *error);
void lm_tiff_codec_close(lm_tiff_codec *codec);

/* Gives the first rows, which fill `out`, not yet restored. */
bool lm_tiff_decompress(lm_tiff_codec *codec, uint8_t *bytes, size_t size, uint8_t *out,
                        size_t out_size, lm_error *error);

#endif
