#include "tiles/export/directory.h"

#include "tiles/export/outputs.h"

#include <stdlib.h>

enum {
    ALIGNMENT = 8
};

static size_t value_bytes(const lm_field *field)
{
    return field->count * (size_t)TIFFDataWidth(field->type);
}

void *lm_directory_add(lm_directory *directory, uint16_t tag, TIFFDataType type, size_t count,
                       const void *values)
{
    lm_field *field = &directory->fields[directory->count++];
    *field = (lm_field){tag, type, count, NULL};
    field->values = calloc(1, lm_align(value_bytes(field), ALIGNMENT));
    directory->incomplete |= !field->values;
    return field->values && values ? memcpy(field->values, values, value_bytes(field))
                                   : field->values;
}

void lm_directory_add_text(lm_directory *directory, uint16_t tag, const char *text)
{
    lm_directory_add(directory, tag, TIFF_ASCII, strlen(text) + 1, text);
}

static size_t offset_bytes(const lm_directory *directory)
{
    return directory->is_big ? 8 : 4;
}

/* The header, the count of entries, the entries and the offset of a next directory. */
static size_t entries_end(const lm_directory *directory)
{
    return directory->is_big ? 16 + 8 + 20 * directory->count + 8
                             : 8 + 2 + 12 * directory->count + 4;
}

/* What a field takes behind the entries. */
static size_t outer_bytes(const lm_directory *directory, const lm_field *field)
{
    const size_t bytes = value_bytes(field);
    return bytes > offset_bytes(directory) ? lm_align(bytes, ALIGNMENT) : 0;
}

size_t lm_directory_bytes(const lm_directory *directory)
{
    size_t bytes = lm_align(entries_end(directory), ALIGNMENT);
    for (size_t i = 0; i < directory->count; i++) {
        bytes += outer_bytes(directory, &directory->fields[i]);
    }
    return bytes;
}

static void put(FILE *file, uint64_t number, size_t bytes)
{
    const size_t first = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : sizeof number - bytes;
    fwrite((const uint8_t *)&number + first, 1, bytes, file);
}

static void put_header(const lm_directory *directory, FILE *file)
{
    put(file, __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? TIFF_LITTLEENDIAN : TIFF_BIGENDIAN, 2);
    put(file, directory->is_big ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC, 2);
    if (directory->is_big) {
        put(file, offset_bytes(directory), 2);
        put(file, 0, 2);
    }
    put(file, 2 * offset_bytes(directory), offset_bytes(directory));
}

static void put_entries(const lm_directory *directory, FILE *file)
{
    const size_t width = offset_bytes(directory), end = entries_end(directory);
    size_t offset = lm_align(end, ALIGNMENT);
    put(file, directory->count, directory->is_big ? 8 : 2);
    for (const lm_field *field = directory->fields; field < directory->fields + directory->count;
         field++) {
        put(file, field->tag, 2);
        put(file, field->type, 2);
        put(file, field->count, width);
        if (outer_bytes(directory, field) > 0) {
            put(file, offset, width);
        } else {
            fwrite(field->values, 1, width, file);
        }
        offset += outer_bytes(directory, field);
    }
    put(file, 0, width);
    put(file, 0, lm_align(end, ALIGNMENT) - end);
}

bool lm_directory_write(const lm_directory *directory, FILE *file, lm_error *error)
{
    if (directory->incomplete) {
        return lm_fail_memory(error);
    }
    put_header(directory, file);
    put_entries(directory, file);
    for (size_t i = 0; i < directory->count; i++) {
        fwrite(directory->fields[i].values, 1, outer_bytes(directory, &directory->fields[i]), file);
    }
    return !ferror(file) || lm_fail_write(error);
}

void lm_directory_free(lm_directory *directory)
{
    for (size_t i = 0; i < directory->count; i++) {
        free(directory->fields[i].values);
    }
}
