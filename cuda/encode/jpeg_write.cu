/* A group moves one restart interval from scratch to its file, stuffing bytes on the way. */
#include "cuda/encode/group.h"

enum {
    JPEG_WRITERS = 128,
    JPEG_FIRST_RESTART = 0xFFD0,
    JPEG_END_OF_IMAGE = 0xFFD9,
};

LM_INLINE void jpeg_write_header(const lm_jpeg_header *model, const lm_encode_item *item,
                                 uint8_t *file)
{
    for (uint32_t i = lm_thread(); i < LM_JPEG_HEADER_BYTES; i += JPEG_WRITERS) {
        file[i] = ((const uint8_t *)model)[i];
    }
    lm_sync_group();
    lm_jpeg_header *header = (lm_jpeg_header *)file;
    const uint32_t quality = item->encoding.quality, table = lm_thread() / 64, k = lm_thread() % 64;
    header->quantisation[table].zigzag[k] =
        (uint8_t)lm_jpeg_scale_quantiser(model->quantisation[table].zigzag[k], quality);
    if (lm_thread() == 0) {
        lm_put_integer(header->frame.height, item->layout.height, 2);
        lm_put_integer(header->frame.width, item->layout.width, 2);
        header->frame.components[0][1] = (uint8_t)(lm_jpeg_mcu_side(quality) / 8 * 0x11);
        lm_put_integer(header->restart.interval, LM_JPEG_CHUNK_BLOCKS / lm_jpeg_mcu_blocks(quality),
                       2);
    }
}

/* Returns the end. */
LM_INLINE uint8_t *jpeg_stuff(const lm_jpeg_chunk *chunk, uint8_t *destination)
{
    const uint32_t bytes = chunk->bytes;
    for (uint32_t first = 0; first < bytes; first += 4 * JPEG_WRITERS) {
        const uint32_t at = first + 4 * lm_thread();
        const uint32_t count = at < bytes ? LM_MIN(bytes - at, 4) : 0;
        const uint32_t word = count ? chunk->words[at / 4] : 0;
        const lm_group_sums sums =
            lm_group_scan(count + lm_jpeg_count_stuffing(word), JPEG_WRITERS);
        uint8_t *next = destination + sums.below;
        for (uint32_t i = 0; i < count; i++) {
            const uint8_t byte = (uint8_t)(word >> (24 - 8 * i));
            *next++ = byte;
            if (byte == 0xFF) {
                *next++ = 0;
            }
        }
        destination += sums.total;
    }
    return destination;
}

LM_INLINE void jpeg_write(const lm_encode_arguments *arguments)
{
    const lm_chunk place = lm_find_chunk(arguments, arguments->jpeg_firsts);
    const lm_encode_picture *picture = &arguments->pictures[place.picture];
    const lm_jpeg_chunk *chunks = (const lm_jpeg_chunk *)lm_find_scratch(picture);
    uint8_t *file = lm_find_file(arguments, place.picture);
    if (place.index == 0) {
        jpeg_write_header(&arguments->constants->jpeg.header, &picture->item, file);
    }
    uint32_t before = 0;
    for (uint32_t i = lm_thread(); i < place.index; i += JPEG_WRITERS) {
        before += chunks[i].file_bytes;
    }
    const uint32_t offset = LM_JPEG_HEADER_BYTES + lm_group_scan(before, JPEG_WRITERS).total;
    uint8_t *end = jpeg_stuff(&chunks[place.index], file + offset);
    if (lm_thread() == 0) {
        const bool last = place.index + 1 == picture->chunks;
        lm_put_integer(end,
                       last ? (uint32_t)JPEG_END_OF_IMAGE : JPEG_FIRST_RESTART + place.index % 8,
                       LM_JPEG_MARKER_BYTES);
    }
}

LM_KERNEL(lm_kernel_jpeg_write, jpeg_write, lm_encode_arguments, JPEG_WRITERS, 2048);
