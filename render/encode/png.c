#include "render/encode/png.h"

#include <arpa/inet.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

enum {
    CHUNK_DATA = 8, /* where a chunk's data starts */
    TRUECOLOUR = 2,
    TRUECOLOUR_WITH_ALPHA = 6,
    WORK_BYTES = ISAL_DEF_LVL1_DEFAULT,
};

typedef uint8_t byte_vector __attribute__((vector_size(16), aligned(1), may_alias));

static void store_big_endian(uint8_t *bytes, uint32_t word)
{
    word = htonl(word);
    memcpy(bytes, &word, sizeof word);
}

/* Frames the `size` bytes of data that are already in place, and returns the chunk's end. */
static uint8_t *close_chunk(uint8_t *chunk, const char type[4], uint32_t size)
{
    store_big_endian(chunk, size);
    memcpy(chunk + 4, type, 4);
    store_big_endian(chunk + CHUNK_DATA + size, crc32_gzip_refl(0, chunk + 4, 4 + size));
    return chunk + LM_PNG_CHUNK_BYTES + size;
}

void lm_png_write_head(const lm_layout *layout, uint8_t head[LM_PNG_HEAD_BYTES])
{
    static const uint8_t signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1A, '\n'};
    uint8_t fields[13] = {[8] = 8, [9] = layout->alpha ? TRUECOLOUR_WITH_ALPHA : TRUECOLOUR};
    store_big_endian(fields, layout->width);
    store_big_endian(fields + 4, layout->height);
    memcpy(head, signature, sizeof signature);
    memcpy(head + sizeof signature + CHUNK_DATA, fields, sizeof fields);
    close_chunk(head + sizeof signature, "IHDR", sizeof fields);
}

static void subtract_rows(const uint8_t *row, const uint8_t *above, size_t size, uint8_t *result)
{
    size_t i = 0;
    for (; i + sizeof(byte_vector) <= size; i += sizeof(byte_vector)) {
        *(byte_vector *)(result + i) =
            *(const byte_vector *)(row + i) - *(const byte_vector *)(above + i);
    }
    for (; i < size; i++) {
        result[i] = (uint8_t)(row[i] - above[i]);
    }
}

static void filter_up(const uint8_t *pixels, const lm_layout *layout, uint8_t *filtered)
{
    const size_t pitch = lm_layout_pitch(layout);
    filtered[0] = LM_PNG_FILTER_UP;
    memcpy(filtered + 1, pixels, pitch);
    for (size_t y = 1; y < layout->height; y++) {
        uint8_t *row = filtered + y * (pitch + 1);
        row[0] = LM_PNG_FILTER_UP;
        subtract_rows(pixels + y * pitch, pixels + (y - 1) * pitch, pitch, row + 1);
    }
}

/* At worst ISA-L stores the data, with five bytes a block of 65,535 and zlib's six. */
static size_t zlib_bound(const lm_layout *layout)
{
    const size_t size = lm_png_filtered_bytes(layout);
    return size + 5 * (size / UINT16_MAX + 1) + 6;
}

static size_t file_room(const lm_layout *layout)
{
    return lm_align(LM_PNG_HEAD_BYTES + 2 * LM_PNG_CHUNK_BYTES + zlib_bound(layout), 32);
}

size_t lm_png_scratch_bytes(const lm_layout *layout)
{
    return file_room(layout) + lm_align(sizeof(struct isal_zstream), 32) + WORK_BYTES +
           lm_png_filtered_bytes(layout);
}

bool lm_png_encode(const uint8_t *pixels, const lm_layout *layout, uint8_t *scratch, size_t *size,
                   lm_error *error)
{
    if (zlib_bound(layout) > INT32_MAX) {
        return lm_fail(error, LM_ERROR_LIMIT, "a PNG holds at most 2 GiB of pixels");
    }
    struct isal_zstream *stream = (struct isal_zstream *)(scratch + file_room(layout));
    uint8_t *chunk = scratch + LM_PNG_HEAD_BYTES;
    isal_deflate_stateless_init(stream);
    stream->gzip_flag = IGZIP_ZLIB;
    stream->end_of_stream = 1;
    stream->level = 1;
    stream->level_buf = (uint8_t *)stream + lm_align(sizeof *stream, 32);
    stream->level_buf_size = WORK_BYTES;
    stream->next_in = stream->level_buf + WORK_BYTES;
    stream->avail_in = (uint32_t)lm_png_filtered_bytes(layout);
    stream->next_out = chunk + CHUNK_DATA;
    stream->avail_out = (uint32_t)zlib_bound(layout);
    filter_up(pixels, layout, stream->next_in);
    const int status = isal_deflate_stateless(stream);
    if (status != COMP_OK) {
        return lm_fail(error, LM_ERROR_LIMIT, "cannot encode PNG: ISA-L returned %d", status);
    }
    lm_png_write_head(layout, scratch);
    chunk = close_chunk(chunk, "IDAT", stream->total_out);
    *size = (size_t)(close_chunk(chunk, "IEND", 0) - scratch);
    return true;
}
