#include "tests/encode/pictures.h"

#include "render/encode/encode.h"

#include <math.h>
#include <spng.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

static uint32_t paint_sample(test_paint paint, uint32_t x, uint32_t y, uint32_t band,
                             uint32_t predicted, test_random *random)
{
    switch (paint) {
    case PAINT_FLAT:
        return x + y ? predicted : test_random_word(random);
    case PAINT_WHITE:
        return 255;
    case PAINT_NOISE:
        return test_random_word(random);
    case PAINT_EXTREMES:
        return test_random_word(random) % 2 * 255;
    case PAINT_CHECKERS:
        return (y % 32 < 16 ? x + y : x / 8 + band) % 2 * 255;
    case PAINT_WAVES:
        return (uint32_t)(128 + 60 * sin(x * 0.11 + band) + 60 * cos(y * 0.07 * (band + 1)));
    case PAINT_RUNS:
        return predicted + (test_random_word(random) % (2U << y % 10) == 0);
    default:
        return predicted + 7U * (uint32_t)lm_ctz(test_random_word(random) | 1U << 31);
    }
}

test_picture picture_paint(uint32_t width, uint32_t height, uint32_t quality, test_paint paint,
                           test_random *random)
{
    const bool png = quality == AS_PNG || quality == AS_PNG_WITH_ALPHA;
    test_picture picture = {
        .layout = {width, height, 3, LM_SAMPLE_U8, quality == AS_PNG_WITH_ALPHA},
        .encoding = {png ? LM_FORMAT_PNG : LM_FORMAT_JPEG, png ? 0 : (uint8_t)quality},
    };
    const uint32_t step = lm_layout_pixel_bytes(&picture.layout), pitch = width * step;
    picture.pixels = calloc(height, pitch);
    ck_assert_ptr_nonnull(picture.pixels);
    for (uint32_t i = 0; i < pitch * height; i++) {
        const uint32_t x = i % pitch / step, y = i / pitch;
        const int left = x ? picture.pixels[i - step] : 0,
                  above = y ? picture.pixels[i - pitch] : 0;
        const int corner = x && y ? picture.pixels[i - pitch - step] : 0;
        picture.pixels[i] =
            (uint8_t)paint_sample(paint, x, y, i % step, (uint32_t)(left + above - corner), random);
    }
    return picture;
}

test_picture picture_at_random(uint32_t largest, test_random *random)
{
    const uint32_t width = test_random_between(random, 1, largest);
    const uint32_t height = test_random_between(random, 1, largest);
    const uint32_t qualities[] = {AS_PNG, AS_PNG_WITH_ALPHA, test_random_between(random, 1, 89),
                                  test_random_between(random, 90, 100)};
    const uint32_t quality = qualities[test_random_word(random) % LM_COUNT(qualities)];
    return picture_paint(width, height, quality, test_random_word(random) % PAINT_COUNT, random);
}

void pictures_free(test_picture *pictures, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(pictures[i].pixels);
        free(pictures[i].file);
    }
}

void picture_keep_file(test_picture *picture, const uint8_t *file, size_t size)
{
    free(picture->file);
    picture->file = malloc(size);
    ck_assert_ptr_nonnull(picture->file);
    memcpy(picture->file, file, size);
    picture->size = size;
}

void picture_encode_on_cpu(test_picture *picture)
{
    void *scratch = NULL;
    const size_t bytes = lm_encode_scratch_bytes(&picture->layout, picture->encoding);
    ck_assert_int_eq(posix_memalign(&scratch, 32, bytes), 0);
    memset(scratch, 0xA5, bytes);
    lm_error error = {0};
    size_t size;
    const uint8_t *file =
        lm_encode(picture->pixels, &picture->layout, picture->encoding, scratch, &size, &error);
    ck_assert_msg(file, "%s", error.message);
    picture_keep_file(picture, file, size);
    free(scratch);
}

static void decode_jpeg(const test_picture *picture, uint8_t *pixels)
{
    struct jpeg_decompress_struct codec;
    struct jpeg_error_mgr errors;
    codec.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, picture->file, picture->size);
    jpeg_read_header(&codec, TRUE);
    ck_assert_uint_eq(codec.image_width, picture->layout.width);
    ck_assert_uint_eq(codec.image_height, picture->layout.height);
    ck_assert_int_eq(codec.max_h_samp_factor, picture->encoding.quality < 90 ? 2 : 1);
    ck_assert_int_eq(codec.max_v_samp_factor, codec.max_h_samp_factor);
    jpeg_start_decompress(&codec);
    while (codec.output_scanline < codec.output_height) {
        JSAMPROW row = pixels + codec.output_scanline * lm_layout_pitch(&picture->layout);
        jpeg_read_scanlines(&codec, &row, 1);
    }
    jpeg_finish_decompress(&codec);
    ck_assert_int_eq(errors.num_warnings, 0);
    ck_assert_uint_eq(codec.src->bytes_in_buffer, 0);
    jpeg_destroy_decompress(&codec);
}

static void decode_png(const test_picture *picture, uint8_t *pixels)
{
    const lm_layout *layout = &picture->layout;
    spng_ctx *codec = spng_ctx_new(0);
    struct spng_ihdr header;
    ck_assert_int_eq(spng_set_png_buffer(codec, picture->file, picture->size), 0);
    ck_assert_int_eq(spng_get_ihdr(codec, &header), 0);
    ck_assert_uint_eq(header.width, layout->width);
    ck_assert_uint_eq(header.height, layout->height);
    int status = spng_decode_image(codec, pixels, lm_layout_bytes(layout), SPNG_FMT_PNG, 0);
    status = status ? status : spng_decode_chunks(codec);
    ck_assert_msg(status == 0, "%ux%u: %s", layout->width, layout->height, spng_strerror(status));
    spng_ctx_free(codec);
}

uint8_t *picture_decode(const test_picture *picture)
{
    uint8_t *pixels = calloc(1, lm_layout_bytes(&picture->layout));
    ck_assert_ptr_nonnull(pixels);
    (picture->encoding.format == LM_FORMAT_JPEG ? decode_jpeg : decode_png)(picture, pixels);
    return pixels;
}

static void check_pixels(const test_picture *picture, const uint8_t *expected)
{
    uint8_t *pixels = picture_decode(picture);
    ck_assert_msg(memcmp(pixels, expected, lm_layout_bytes(&picture->layout)) == 0,
                  "wrong pixels at %ux%u, quality %u", picture->layout.width,
                  picture->layout.height, picture->encoding.quality);
    free(pixels);
}

void picture_check_file(const test_picture *picture)
{
    if (picture->encoding.format == LM_FORMAT_PNG) {
        check_pixels(picture, picture->pixels);
        return;
    }
    test_picture reference = {picture->layout, picture->encoding, picture->pixels, NULL, 0};
    picture_encode_on_cpu(&reference);
    uint8_t *expected = picture_decode(&reference);
    check_pixels(picture, expected);
    ck_assert_uint_le(picture->size, reference.size * 110 / 100);
    free(expected);
    free(reference.file);
}
