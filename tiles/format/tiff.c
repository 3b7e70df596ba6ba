#include "tiles/format/tiff.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiffio.h>

enum {
    MAX_DIRECTORIES = 4096,
    MAX_FIELD_BYTES = 32 << 20,
    /* Directories can share their fields' values, so a small file could take hours to read. */
    MAX_METADATA_BYTES = 128 << 20,
};

/* libtiff's view of a source, and the first thing that went wrong. */
typedef struct {
    lm_source *source;
    uint64_t size, position, bytes_read;
    lm_error failure; /* of a read; it outranks what libtiff makes of it */
    bool hit_end;
    char complaint[160];
} client;

bool lm_tiff_recognise(const uint8_t *bytes, size_t size)
{
    static const char signatures[][5] = {"II*\0", "MM\0*", "II+\0", "MM\0+"};
    for (size_t i = 0; size >= 4 && i < LM_COUNT(signatures); i++) {
        if (memcmp(bytes, signatures[i], 4) == 0) {
            return true;
        }
    }
    return false;
}

static tmsize_t read_bytes(thandle_t handle, void *buffer, tmsize_t wanted)
{
    client *file = handle;
    if (file->position > file->size || (uint64_t)wanted > file->size - file->position) {
        file->hit_end = true;
        return 0;
    }
    file->bytes_read += (uint64_t)wanted;
    if (file->bytes_read > MAX_METADATA_BYTES) {
        lm_error_set(&file->failure, LM_ERROR_LIMIT,
                     "the TIFF directories exceed the limit of %d MiB", MAX_METADATA_BYTES >> 20);
    }
    if (file->failure.code ||
        !lm_source_read(file->source, file->position, buffer, (size_t)wanted, &file->failure)) {
        return 0;
    }
    file->position += (uint64_t)wanted;
    return wanted;
}

static tmsize_t refuse_write(thandle_t handle, void *buffer, tmsize_t size)
{
    (void)handle;
    (void)buffer;
    (void)size;
    return -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    client *file = handle;
    const uint64_t origin = whence == SEEK_END ? file->size : file->position;
    file->position = whence == SEEK_SET ? offset : origin + offset;
    return file->position;
}

static int keep_open(thandle_t handle)
{
    (void)handle;
    return 0;
}

static toff_t size_of(thandle_t handle)
{
    return ((client *)handle)->size;
}

/* Gets warnings too, with no client. Returning 1 keeps libtiff from printing. */
__attribute__((format(printf, 4, 0))) static int
note_complaint(TIFF *handle, void *context, const char *module, const char *format, va_list values)
{
    (void)handle;
    (void)module;
    client *file = context;
    if (file && !file->complaint[0]) {
        vsnprintf(file->complaint, sizeof file->complaint, format, values);
    }
    return 1;
}

/* Read-only, unmapped (m), with the tiles' places left in the file (O) and strips as stored (c). */
static TIFF *open_handle(client *file)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) {
        (void)lm_fail_memory(&file->failure);
        return NULL;
    }
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, MAX_FIELD_BYTES);
    TIFFOpenOptionsSetErrorHandlerExtR(options, note_complaint, file);
    TIFFOpenOptionsSetWarningHandlerExtR(options, note_complaint, NULL);
    TIFF *handle = TIFFClientOpenExt("TIFF", "rmOc", file, read_bytes, refuse_write, seek,
                                     keep_open, size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return handle;
}

static bool fail_directory(const client *file, uint32_t index, lm_error *error)
{
    if (file->failure.code) {
        return lm_fail(error, file->failure.code, "%s", file->failure.message);
    }
    if (file->hit_end) {
        return lm_fail(error, LM_ERROR_DAMAGED,
                       "the file is truncated or still being copied: TIFF directory %u reaches "
                       "past its %" PRIu64 " bytes",
                       index, file->size);
    }
    /* A loop gets only a warning from libtiff, and a first offset of 0 not even that. */
    return lm_fail(error, LM_ERROR_DAMAGED, "TIFF directory %u is damaged: %s", index,
                   file->complaint[0] ? file->complaint : "its offset is 0 or forms a loop");
}

static uint64_t unpack(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    }
    return value;
}

/* An entry is a tag and a type of two bytes each, then a count and a value of one word each. The
 * value is the array itself where that fits, else its offset. */
static lm_tiff_array parse_entry(const uint8_t *entry, uint64_t position, size_t word,
                                 bool big_endian)
{
    const uint64_t type = unpack(entry + 2, 2, big_endian);
    lm_tiff_array array = {.count = unpack(entry + 4, word, big_endian), .big_endian = big_endian};
    if (type == TIFF_SHORT || type == TIFF_LONG || type == TIFF_LONG8) {
        array.item_size = (uint8_t)TIFFDataWidth((TIFFDataType)type);
        array.offset = array.count <= word / array.item_size
                           ? position + 4 + word
                           : unpack(entry + 4 + word, word, big_endian);
    }
    return array;
}

/* libtiff gives the tiles' places only through an open handle, and does not say where it finds
 * them. So this looks up the two entries, in a directory that libtiff has accepted. */
static bool locate_arrays(TIFF *handle, lm_source *source, lm_tiff_directory *directory,
                          lm_error *error)
{
    const bool big_endian = TIFFIsBigEndian(handle);
    const size_t word = TIFFIsBigTIFF(handle) ? 8 : 4;
    const size_t entry_size = 4 + 2 * word;
    const lm_tiff_array header = {TIFFCurrentDirOffset(handle), 1, word == 8 ? 8 : 2, big_endian};
    const uint64_t start = header.offset + header.item_size;
    uint64_t count;
    if (!lm_tiff_read_array(source, &header, 0, 1, &count, error)) {
        return false;
    }
    const size_t size = (uint16_t)count * entry_size;
    uint8_t *entries = malloc(LM_MAX(size, 1));
    const bool ok =
        entries ? lm_source_read(source, start, entries, size, error) : lm_fail_memory(error);
    for (size_t at = 0; ok && at < size; at += entry_size) {
        const uint64_t tag = unpack(entries + at, 2, big_endian);
        /* As for libtiff, the tags of strips serve tiles as well. */
        if (tag == TIFFTAG_TILEOFFSETS || tag == TIFFTAG_STRIPOFFSETS) {
            directory->tile_offsets = parse_entry(entries + at, start + at, word, big_endian);
        } else if (tag == TIFFTAG_TILEBYTECOUNTS || tag == TIFFTAG_STRIPBYTECOUNTS) {
            directory->tile_byte_counts = parse_entry(entries + at, start + at, word, big_endian);
        }
    }
    free(entries);
    return ok;
}

static bool copy_directory(TIFF *handle, lm_source *source, lm_tiff_directory *directory,
                           lm_error *error)
{
    const char *description = "";
    *directory = (lm_tiff_directory){.photometric = PHOTOMETRIC_RGB};
    TIFFGetField(handle, TIFFTAG_IMAGEWIDTH, &directory->width);
    TIFFGetField(handle, TIFFTAG_IMAGELENGTH, &directory->height);
    TIFFGetField(handle, TIFFTAG_PHOTOMETRIC, &directory->photometric);
    TIFFGetField(handle, TIFFTAG_COMPRESSION, &directory->compression);
    TIFFGetField(handle, TIFFTAG_IMAGEDESCRIPTION, &description);
    TIFFGetFieldDefaulted(handle, TIFFTAG_IMAGEDEPTH, &directory->depth);
    TIFFGetFieldDefaulted(handle, TIFFTAG_SUBFILETYPE, &directory->subfile_type);
    TIFFGetFieldDefaulted(handle, TIFFTAG_PLANARCONFIG, &directory->planar_configuration);
    TIFFGetFieldDefaulted(handle, TIFFTAG_SAMPLESPERPIXEL, &directory->samples);
    TIFFGetFieldDefaulted(handle, TIFFTAG_BITSPERSAMPLE, &directory->bits);
    TIFFGetFieldDefaulted(handle, TIFFTAG_SAMPLEFORMAT, &directory->sample_format);
    directory->description = strdup(description ? description : "");
    if (!directory->description) {
        return lm_fail_memory(error);
    }
    if (!TIFFIsTiled(handle)) {
        return true;
    }
    TIFFGetField(handle, TIFFTAG_TILEWIDTH, &directory->tile_width);
    TIFFGetField(handle, TIFFTAG_TILELENGTH, &directory->tile_height);
    return locate_arrays(handle, source, directory, error);
}

static bool append_directory(TIFF *handle, const client *file, lm_tiff *tiff, lm_error *error)
{
    /* libtiff drops a field that it cannot read, and carries on. */
    if (file->failure.code || file->hit_end) {
        return fail_directory(file, tiff->count, error);
    }
    if (tiff->count == MAX_DIRECTORIES) {
        return lm_fail(error, LM_ERROR_LIMIT, "the file exceeds the limit of %d TIFF directories",
                       MAX_DIRECTORIES);
    }
    if (tiff->count % 16 == 0) {
        lm_tiff_directory *grown = reallocarray(tiff->directories, tiff->count + 16, sizeof *grown);
        if (!grown) {
            return lm_fail_memory(error);
        }
        tiff->directories = grown;
    }
    return copy_directory(handle, file->source, &tiff->directories[tiff->count++], error);
}

bool lm_tiff_read(lm_source *source, lm_tiff *tiff, lm_error *error)
{
    *tiff = (lm_tiff){0};
    client file = {.source = source, .size = lm_source_identity(source)->portable.size};
    TIFF *handle = open_handle(&file);
    if (!handle) {
        return fail_directory(&file, 0, error);
    }
    bool ok = append_directory(handle, &file, tiff, error);
    while (ok && !TIFFLastDirectory(handle)) {
        file.complaint[0] = '\0';
        ok = TIFFReadDirectory(handle) ? append_directory(handle, &file, tiff, error)
                                       : fail_directory(&file, tiff->count, error);
    }
    TIFFClose(handle);
    return ok;
}

void lm_tiff_free(lm_tiff *tiff)
{
    for (uint32_t i = 0; i < tiff->count; i++) {
        free(tiff->directories[i].description);
    }
    free(tiff->directories);
}

bool lm_tiff_read_array(lm_source *source, const lm_tiff_array *array, uint64_t first, size_t count,
                        uint64_t *items, lm_error *error)
{
    const size_t size = array->item_size;
    if (!lm_source_read(source, array->offset + first * size, items, count * size, error)) {
        return false;
    }
    /* Widening from the back overwrites only what has been read. */
    for (size_t i = count; i-- > 0;) {
        items[i] = unpack((const uint8_t *)items + i * size, size, array->big_endian);
    }
    return true;
}

const char *lm_tiff_compression_name(uint16_t compression)
{
    if (compression == COMPRESSION_NONE) {
        return "uncompressed";
    }
    const TIFFCodec *codec = TIFFFindCODEC(compression);
    return codec ? codec->name : "unknown";
}
