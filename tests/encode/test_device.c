#include "tests/encode/batch.h"

static const uint32_t qualities[] = {AS_PNG, AS_PNG_WITH_ALPHA, 89, 100};

static batch_cost check_batch(test_picture *pictures, size_t count)
{
    const batch_cost cost = batch_encode(pictures, count);
    for (size_t i = 0; i < count; i++) {
        picture_check_file(&pictures[i]);
    }
    pictures_free(pictures, count);
    return cost;
}

START_TEST(every_paint_in_every_format)
{
    const uint32_t side = ON_GPU ? 256 : 112;
    test_random random = {1};
    test_picture pictures[PAINT_COUNT];
    for (uint32_t paint = 0; paint < PAINT_COUNT; paint++) {
        pictures[paint] = picture_paint(side, side, qualities[_i], paint, &random);
    }
    check_batch(pictures, LM_COUNT(pictures));
}
END_TEST

START_TEST(every_quality)
{
    test_random random = {2};
    test_picture pictures[100];
    for (uint32_t i = 0; i < LM_COUNT(pictures); i++) {
        pictures[i] = picture_paint(32, 16, i + 1, i % 2 ? PAINT_NOISE : PAINT_EXTREMES, &random);
    }
    check_batch(pictures, LM_COUNT(pictures));
}
END_TEST

/* More pictures than one group has threads, too. */
START_TEST(every_way_to_end_within_an_mcu)
{
    test_random random = {3};
    test_picture pictures[18 * 18];
    for (uint32_t i = 0; i < LM_COUNT(pictures); i++) {
        pictures[i] = picture_paint(1 + i % 18, 1 + i / 18, 89, PAINT_NOISE, &random);
    }
    check_batch(pictures, LM_COUNT(pictures));
}
END_TEST

/* Among them, PNGs that end one byte before, at, and one byte after the end of a chunk. */
START_TEST(extreme_shapes)
{
    static const uint32_t shapes[][2] = {{1, 1},    {1, 4096}, {4096, 1}, {2, 3},
                                         {2730, 1}, {1, 2048}, {2048, 1}, {4095, 2}};
    test_random random = {4};
    test_picture pictures[2 * LM_COUNT(shapes)];
    for (size_t i = 0; i < LM_COUNT(pictures); i++) {
        pictures[i] = picture_paint(shapes[i / 2][0], shapes[i / 2][1], qualities[_i],
                                    i % 2 ? PAINT_NOISE : PAINT_FLAT, &random);
    }
    check_batch(pictures, LM_COUNT(pictures));
}
END_TEST

START_TEST(mixed_batches_take_seven_launches)
{
    test_random random = {5 + _i};
    test_picture pictures[ON_GPU ? 700 : 30];
    for (size_t i = 0; i < LM_COUNT(pictures); i++) {
        pictures[i] = picture_at_random(ON_GPU ? 400 : 150, &random);
    }
    ck_assert_uint_eq(check_batch(pictures, LM_COUNT(pictures)).launches, 7);
}
END_TEST

/* Even in the emulator they have more chunks than a group has threads. */
START_TEST(large_pictures)
{
    test_random random = {6};
    test_picture pictures[] = {
        picture_paint(ON_GPU ? 4096 : 772, ON_GPU ? 4096 : 772, AS_PNG_WITH_ALPHA,
                      ON_GPU ? PAINT_NOISE : PAINT_SKEWED, &random),
        picture_paint(ON_GPU ? 4096 : 731, ON_GPU ? 4096 : 731, 100,
                      ON_GPU ? PAINT_EXTREMES : PAINT_WAVES, &random),
#if ON_GPU
        picture_paint(2048, 2048, AS_PNG, PAINT_SKEWED, &random),
        picture_paint(4093, 4095, AS_PNG, PAINT_FLAT, &random),
        picture_paint(2048, 2048, 85, PAINT_NOISE, &random),
        picture_paint(4093, 4095, 85, PAINT_FLAT, &random),
#endif
    };
    check_batch(pictures, LM_COUNT(pictures));
}
END_TEST

/* Differences with Fibonacci's counts, scattered so that none forms a run. With the filter type and
 * the end of the block, their Huffman tree is 17 deep. */
START_TEST(codes_are_limited_to_15_bits)
{
    enum {
        BYTES = 6762,
        SCATTER = 4181
    };
    test_picture picture = picture_paint(BYTES / 3, 1, AS_PNG, PAINT_WHITE, NULL);
    for (uint32_t done = 0, before = 1, count = 2, symbol = 100; done < BYTES; symbol++) {
        for (const uint32_t end = done + count; done < end; done++) {
            picture.pixels[done * SCATTER % BYTES] = (uint8_t)symbol;
        }
        count += before;
        before = count - before;
    }
    for (uint32_t i = 3; i < BYTES; i++) {
        picture.pixels[i] = (uint8_t)(picture.pixels[i] + picture.pixels[i - 3]);
    }
    check_batch(&picture, 1);
}
END_TEST

START_TEST(blank_glass_is_tiny)
{
    test_random random = {7};
    test_picture pictures[] = {
        picture_paint(256, 256, AS_PNG, PAINT_WHITE, &random),
        picture_paint(256, 256, AS_PNG_WITH_ALPHA, PAINT_FLAT, &random),
        picture_paint(256, 256, LM_DEFAULT_QUALITY, PAINT_WHITE, &random),
    };
    check_batch(pictures, LM_COUNT(pictures));
    ck_assert_uint_lt(pictures[0].size, 1000);
    ck_assert_uint_lt(pictures[1].size, 1000);
    ck_assert_uint_lt(pictures[2].size, 1800);
}
END_TEST

int main(void)
{
    batch_need_device();
    Suite *suite = suite_create("device encoders");
    TCase *tests = tcase_create("all");
    tcase_add_loop_test(tests, every_paint_in_every_format, 0, LM_COUNT(qualities));
    tcase_add_test(tests, every_quality);
    tcase_add_test(tests, every_way_to_end_within_an_mcu);
    tcase_add_loop_test(tests, extreme_shapes, 0, LM_COUNT(qualities));
    tcase_add_loop_test(tests, mixed_batches_take_seven_launches, 0, 2);
    tcase_add_test(tests, large_pictures);
    tcase_add_test(tests, codes_are_limited_to_15_bits);
    tcase_add_test(tests, blank_glass_is_tiny);
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
