#include "tests/library/scene.h"

static test_folder folder;

static void write_slides(void)
{
    static const slide_fault faults[] = {{SLIDE_MISSING, 0, 1, 0}, {SLIDE_GARBAGE, 0, 2, 1}};
    slide_options options = {SCENE_WIDTH,      SCENE_HEIGHT,   SCENE_TILE,
                             .lossless = true, .factors = {2}, .thumbnail = true};
    folder = test_folder_create(1 << 20);
    test_write_slide(&folder, "sound.svs", &options);
    options.faults = faults;
    options.fault_count = LM_COUNT(faults);
    test_write_slide(&folder, "faulty.svs", &options);
}

static void remove_slides(void)
{
    test_folder_destroy(&folder);
}

int scene_run(const char *name, TCase *tests)
{
    tcase_add_unchecked_fixture(tests, write_slides, remove_slides);
    Suite *suite = suite_create(name);
    tcase_set_timeout(tests, 120);
    suite_add_tcase(suite, tests);
    return test_run(suite);
}

const char *scene_path(const char *name)
{
    return test_folder_path(&folder, name);
}

lamella_image *scene_open(const char *name)
{
    lamella_error error = {0};
    lamella_image *image = lamella_open(scene_path(name), 0, &error);
    ck_assert_msg(image, "%s", error.message);
    return image;
}

lamella_region scene_random_region(test_random *random, const lamella_image *image)
{
    lamella_region region = {.image = image};
    region.x = (int64_t)test_random_between(random, 0, SCENE_WIDTH + 200) - 150;
    region.y = (int64_t)test_random_between(random, 0, SCENE_HEIGHT + 60) - 50;
    region.width = test_random_between(random, 1, test_random_word(random) % 4 ? 90 : 800);
    region.height = test_random_between(random, 1, 70);
    region.pixels = (lamella_pixels)test_random_between(random, 0, LAMELLA_PIXELS_SRGBA);
    return region;
}

bool scene_matches(const lamella_region *region, const uint8_t *pixels)
{
    const size_t size = 3 + region->pixels % 2;
    for (int64_t y = region->y; y < region->y + region->height; y++) {
        for (int64_t x = region->x; x < region->x + region->width; x++, pixels += size) {
            uint8_t expected[4] = {255, 255, 255, 0};
            if (x >= 0 && x < SCENE_WIDTH && y >= 0 && y < SCENE_HEIGHT) {
                slide_pattern(NULL, 0, (uint32_t)x, (uint32_t)y, expected);
                expected[3] = 255;
            }
            if (memcmp(pixels, expected, size) != 0) {
                return false;
            }
        }
    }
    return true;
}

bool scene_is_zero(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}
