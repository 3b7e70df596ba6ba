#include "render/encode/encode.h"
#include "tests/encode/pictures.h"

#include <math.h>
#include <stdlib.h>

static double decibels(const test_picture *picture)
{
    uint8_t *pixels = picture_decode(picture);
    const size_t count = lm_layout_bytes(&picture->layout);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += (pixels[i] - picture->pixels[i]) * (pixels[i] - picture->pixels[i]);
    }
    free(pixels);
    return 10 * log10(255.0 * 255.0 * (double)count / sum);
}

START_TEST(jpeg_improves_with_quality)
{
    static const struct {
        uint32_t quality;
        double least;
    } steps[] = {{10, 24}, {50, 32}, {89, 36}, {90, 42}, {100, 48}};
    test_random random = {1};
    size_t last_size = 0;
    for (size_t i = 0; i < LM_COUNT(steps); i++) {
        test_picture picture = picture_paint(201, 77, steps[i].quality, PAINT_WAVES, &random);
        picture_encode_on_cpu(&picture);
        ck_assert_double_gt(decibels(&picture), steps[i].least);
        ck_assert_uint_gt(picture.size, last_size);
        last_size = picture.size;
        pictures_free(&picture, 1);
    }
}
END_TEST

START_TEST(any_picture_fits_and_decodes)
{
    test_random random = {2};
    for (uint32_t i = 0; i < 600; i++) {
        test_picture picture = picture_at_random(i % 10 ? 1 + i / 10 : 400, &random);
        picture_encode_on_cpu(&picture);
        picture_check_file(&picture);
        pictures_free(&picture, 1);
    }
}
END_TEST

/* Noise that is larger than ISA-L's buffer of tokens must still end up stored. */
START_TEST(large_noise_fits)
{
    static const uint32_t qualities[] = {AS_PNG, AS_PNG_WITH_ALPHA, 100};
    test_random random = {3};
    test_picture picture = picture_paint(1031, 997, qualities[_i], PAINT_NOISE, &random);
    picture_encode_on_cpu(&picture);
    picture_check_file(&picture);
    pictures_free(&picture, 1);
}
END_TEST

START_TEST(blank_glass_is_tiny)
{
    static const uint32_t qualities[] = {AS_PNG, AS_PNG_WITH_ALPHA, LM_DEFAULT_QUALITY};
    test_random random = {4};
    test_picture picture = picture_paint(256, 256, qualities[_i], PAINT_WHITE, &random);
    picture_encode_on_cpu(&picture);
    ck_assert_uint_lt(picture.size, 2000);
    pictures_free(&picture, 1);
}
END_TEST

static const struct {
    lm_layout layout;
    lm_encoding encoding;
    const char *cause;
} refusals[] = {
    {{8, 8, 3, LM_SAMPLE_U8, 0}, {LM_FORMAT_RAW, 0}, "only JPEG, PNG and WebP"},
    {{0, 8, 3, LM_SAMPLE_U8, 0}, {LM_FORMAT_PNG, 0}, "empty"},
    {{8, 8, 1, LM_SAMPLE_U8, 0}, {LM_FORMAT_PNG, 0}, "RGB or RGBA"},
    {{8, 8, 3, LM_SAMPLE_U16, 0}, {LM_FORMAT_PNG, 0}, "8-bit"},
    {{8, 8, 3, LM_SAMPLE_U8, 1}, {LM_FORMAT_JPEG, 85}, "8-bit RGB"},
    {{8, 8, 3, LM_SAMPLE_U8, 0}, {LM_FORMAT_JPEG, 0}, "quality"},
    {{8, 8, 3, LM_SAMPLE_U8, 0}, {LM_FORMAT_JPEG, 101}, "quality"},
    {{65536, 1, 3, LM_SAMPLE_U8, 0}, {LM_FORMAT_JPEG, 85}, "65500"},
    {{40000, 40000, 3, LM_SAMPLE_U8, 0}, {LM_FORMAT_PNG, 0}, "2 GiB"},
};

/* Each is refused before a pixel is read. */
START_TEST(refusals_name_the_cause)
{
    _Alignas(32) uint8_t scratch[1024];
    size_t size;
    lm_error error = {0};
    ck_assert_ptr_null(
        lm_encode(NULL, &refusals[_i].layout, refusals[_i].encoding, scratch, &size, &error));
    ck_assert_msg(strstr(error.message, refusals[_i].cause), "%s", error.message);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("CPU encoders");
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, jpeg_improves_with_quality);
    tcase_add_test(tests, any_picture_fits_and_decodes);
    tcase_add_loop_test(tests, large_noise_fits, 0, 3);
    tcase_add_loop_test(tests, blank_glass_is_tiny, 0, 3);
    tcase_add_loop_test(tests, refusals_name_the_cause, 0, LM_COUNT(refusals));
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
