/* What a file format implements. A new one is one file, one row in format.c and one line in
 * local.mk. */
#ifndef LM_TILES_FORMAT_FORMAT_H
#define LM_TILES_FORMAT_FORMAT_H

#include "decoder/j2k.h"
#include "tiles/format/tiff.h"
#include "tiles/format/tile_index.h"
#include "tiles/image.h"

#include <stdatomic.h>

enum {
    LM_HEAD_SIZE = 132, /* DICOM's signature ends here */
    LM_MAX_LEVELS = 33,
};

/* The start of a file, or all of a shorter one. */
typedef struct {
    uint8_t bytes[LM_HEAD_SIZE];
    size_t size;
} lm_head;

typedef struct {
    lm_budget *budget;
    lm_page_cache *pages;
    lm_ycc_rule colour_override; /* LM_YCC_IF_DECLARED for none */
    bool whole_images;           /* as in lm_catalog_settings */
} lm_open_settings;

typedef struct lm_file_format lm_file_format;

/* All that stands behind an lm_image. */
typedef struct {
    lm_image image;
    const lm_file_format *format;
    lm_source *source;
    lm_open_settings settings;
    void *state; /* the format's own */
    size_t charged;
    atomic_uint references;
} lm_image_file;

/* Keys and levels have been checked against the image when they get here. */
struct lm_file_format {
    /* Whether a file may be of this format. Listings go by this alone. */
    bool (*recognise)(const uint8_t *bytes, size_t size);
    /* For kinds of TIFF: whether the directories are of this one. */
    bool (*claims)(const lm_tiff *tiff);
    /* Fills in `state`, and the image but for id, serial and version. `tiff` is NULL unless the
     * file is one. `close` is called after a failure too, if there is a state. */
    bool (*open)(lm_image_file *file, const lm_tiff *tiff, lm_error *error);
    void (*close)(void *state);

    lm_layout (*cell_layout)(const lm_image_file *file, lm_cell_key key);
    size_t (*read_estimate)(const lm_image_file *file, lm_cell_key key);
    /* Leaves alone the cells that have an error already. */
    void (*read_cells)(const lm_image_file *file, lm_cell_read *cells, size_t count);

    /* NULL where no tile can be missing. */
    bool (*tile_missing)(const lm_image_file *file, uint32_t level, uint32_t column, uint32_t row,
                         bool *missing, lm_error *error);
    /* Both NULL where there are no component cells. */
    uint32_t (*component_count)(const lm_image_file *file);
    lm_component (*component)(const lm_image_file *file, uint32_t level, uint32_t index);
};

extern const lm_file_format lm_aperio_format, lm_jpeg2000_format;

/* Whether some format may be able to open a file that starts like this. */
bool lm_format_recognise(const lm_head *head);

/* Chooses `file->format` by the source's content, and opens it. */
bool lm_format_open(lm_image_file *file, lm_error *error);

/* Takes over the source, and closes it on failure. The caller releases the image. */
lm_image_file *lm_image_open(lm_source *source, const lm_open_settings *settings, lm_error *error);

/* Zeroed memory that the format frees. It is charged to the budget until the image is closed. */
void *lm_image_allocate(lm_image_file *file, size_t size, lm_error *error);

#endif
