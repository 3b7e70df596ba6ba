/* The directories of a TIFF or BigTIFF file, copied out of libtiff so that no handle stays open. */
#ifndef LM_TILES_FORMAT_TIFF_H
#define LM_TILES_FORMAT_TIFF_H

#include "tiles/source.h"

/* Where an array of unsigned integers lies in the file. */
typedef struct {
    uint64_t offset, count;
    uint8_t item_size; /* 0 if the directory lacks the array */
    bool big_endian;
} lm_tiff_array;

typedef struct {
    uint32_t width, height, depth;
    uint32_t tile_width, tile_height; /* 0 for strips */
    uint32_t subfile_type;
    uint16_t compression, photometric, planar_configuration;
    uint16_t samples, bits, sample_format;
    char *description; /* never NULL. It can name a patient: keep it out of every message */
    lm_tiff_array tile_offsets, tile_byte_counts;
} lm_tiff_directory;

typedef struct {
    lm_tiff_directory *directories; /* the main chain; at least one */
    uint32_t count;
    /* The scanner whose files generic reading would get wrong ("Hamamatsu NDPI", ...), or NULL. */
    const char *vendor;
} lm_tiff;

bool lm_tiff_recognise(const uint8_t *bytes, size_t size);

/* Free `tiff` after a failure too. */
bool lm_tiff_read(lm_source *source, lm_tiff *tiff, lm_error *error);
void lm_tiff_free(lm_tiff *tiff);

/* Reads `count` items, from item `first` on. */
bool lm_tiff_read_array(lm_source *source, const lm_tiff_array *array, uint64_t first, size_t count,
                        uint64_t *items, lm_error *error);

/* A name for a value of the Compression tag. */
const char *lm_tiff_compression_name(uint16_t compression);

#endif
