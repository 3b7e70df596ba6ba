/* A TIFF's header and its one directory, which come ahead of the pixels. libtiff writes a directory
 * behind them and seeks back, which an HTTP response cannot. */
#ifndef LM_TILES_EXPORT_DIRECTORY_H
#define LM_TILES_EXPORT_DIRECTORY_H

#include "base/error.h"

#include <stdio.h>
#include <tiffio.h>

enum {
    LM_MAX_FIELDS = 32
};

typedef struct {
    uint16_t tag;
    TIFFDataType type;
    size_t count;
    void *values;
} lm_field;

/* It starts zeroed. Fields are added in the order of their tags, in the host's byte order. */
typedef struct {
    bool is_big;
    bool incomplete; /* memory ran out, which lm_directory_write reports */
    size_t count;
    lm_field fields[LM_MAX_FIELDS];
} lm_directory;

/* Adds a field with a copy of `values`, or with zeros if that is NULL. Returns the field's own
 * values, or NULL without memory. */
void *lm_directory_add(lm_directory *directory, uint16_t tag, TIFFDataType type, size_t count,
                       const void *values);
void lm_directory_add_text(lm_directory *directory, uint16_t tag, const char *text);

/* Where the pixels start. */
size_t lm_directory_bytes(const lm_directory *directory);

bool lm_directory_write(const lm_directory *directory, FILE *file, lm_error *error);
void lm_directory_free(lm_directory *directory);

#endif
