/* Opening images, and reading into the caller's buffers. */
#include "tests/library/scene.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static uint8_t pixels[800 * 70 * 4];
static const lamella_buffer packed = {.data = pixels, .size = sizeof pixels};

static void expect_failure(lamella_region region, lamella_buffer buffer, lamella_code code,
                           const char *words)
{
    lamella_error error;
    ck_assert(!lamella_read(&region, &buffer, &error));
    ck_assert_int_eq(error.code, code);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

START_TEST(metadata_describes_the_slide)
{
    lamella_image *image = scene_open("sound.svs");
    const lamella_info *info = lamella_image_info(image);
    ck_assert_str_eq(info->format, "aperio");
    ck_assert(info->level_count == 2 && info->band_count == 3 && info->type == LAMELLA_UINT8);
    ck_assert(info->levels[1].width == SCENE_WIDTH / 2 && info->levels[1].downsample == 2);
    ck_assert(info->mpp_x == 0.5 && info->default_plane == 1 && !info->georeference);
    ck_assert_str_eq(lamella_image_property(image, "aperio.AppMag"), "20");
    ck_assert_ptr_null(lamella_image_property(image, "aperio"));
    ck_assert(!lamella_read_profile(image, pixels, sizeof pixels, NULL));
    ck_assert_ptr_null(lamella_open_associated(image, "label", NULL));
    const uint32_t width = info->associated[0].width;
    lamella_image *thumbnail = lamella_open_associated(image, "thumbnail", NULL);
    lamella_close(image);
    ck_assert_uint_eq(lamella_image_info(thumbnail)->width, width);
    ck_assert(lamella_read(&(lamella_region){thumbnail, .width = 2, .height = 2}, &packed, NULL));
    lamella_close(thumbnail);
}
END_TEST

START_TEST(any_path_opens)
{
    ck_assert_int_eq(chdir(scene_path("")), 0);
    ck_assert(mkdir("prépa ñ", 0700) == 0 && symlink("../sound.svs", "prépa ñ/lien é.svs") == 0 &&
              symlink("prépa ñ", "link") == 0);
    const char *paths[] = {"sound.svs", "./prépa ñ/lien é.svs", "link//lien é.svs",
                           "link/../sound.svs"};
    lamella_image *images[LM_COUNT(paths)];
    for (size_t i = 0; i < LM_COUNT(paths); i++) {
        ck_assert(lamella_recognise(paths[i], LAMELLA_OPEN_NATIVE_ONLY));
        images[i] = lamella_open(paths[i], 0, NULL);
    }
    ck_assert_int_eq(chdir("/"), 0);
    for (size_t i = 0; i < LM_COUNT(paths); i++) {
        const lamella_region region = {images[i], 5, 5, .width = 70, .height = 9};
        ck_assert(lamella_read(&region, &packed, NULL) && scene_matches(&region, pixels));
        lamella_close(images[i]);
    }
}
END_TEST

START_TEST(what_is_no_image_is_refused)
{
    const char *paths[] = {NULL, "", "/", "/dev/null", "/proc/self/exe", scene_path("absent.svs")};
    for (size_t i = 0; i < LM_COUNT(paths); i++) {
        lamella_error error = {0};
        ck_assert(!lamella_recognise(paths[i], 0) && !lamella_open(paths[i], 0, &error));
        ck_assert(error.code != LAMELLA_OK && error.message[0]);
    }
    ck_assert_ptr_null(lamella_open(scene_path("sound.svs"), 1 << 20, NULL));
}
END_TEST

START_TEST(regions_lie_anywhere)
{
    lamella_image *image = scene_open("sound.svs");
    test_random random = {1};
    for (int i = 0; i < 200; i++) {
        const lamella_region region = scene_random_region(&random, image);
        ck_assert(lamella_read(&region, &packed, NULL));
        ck_assert_msg(scene_matches(&region, pixels), "region %d", i);
    }
    lamella_surface surface;
    ck_assert(
        lamella_describe(&(lamella_region){image, -3, 90, .width = 9, .height = 20}, &surface));
    ck_assert_mem_eq(&surface.valid, (&(lamella_area){3, 0, 6, 10}), sizeof surface.valid);
    const lamella_region far = {image, INT64_MAX, INT64_MIN, .width = 4, .height = 4};
    ck_assert(lamella_describe(&far, &surface) && surface.valid.width == 0);
    ck_assert(lamella_read(&far, &packed, NULL) && pixels[0] == 255 && pixels[47] == 255);
    lamella_close(image);
}
END_TEST

START_TEST(a_scale_that_is_stored_gives_that_level)
{
    lamella_image *image = scene_open("sound.svs");
    static uint8_t level[sizeof pixels];
    uint32_t width, height;
    ck_assert(lamella_size_at_mpp(image, 1, &width, &height, NULL) && width == SCENE_WIDTH / 2);
    lamella_region region = {image, 250, -4, 70, 40, .mpp = 1};
    ck_assert(lamella_read(&region, &packed, NULL));
    region = (lamella_region){image, 250, -4, 70, 40, .level = 1};
    ck_assert(lamella_read(&region, &(lamella_buffer){.data = level, .size = sizeof level}, NULL));
    ck_assert_mem_eq(pixels, level, 70 * 40 * 3);
    lamella_close(image);
}
END_TEST

START_TEST(strides_place_every_sample_and_touch_nothing_else)
{
    lamella_image *image = scene_open("sound.svs");
    const lamella_region region = {image, -2, 60, 70, 10, .pixels = LAMELLA_PIXELS_RGBA};
    static const uint32_t order[] = {3, 2, 0};
    static uint8_t planes[3][10][150], expected[3][10][150];
    ck_assert(lamella_read(&region, &packed, NULL));
    for (size_t i = 0; i < 3 * 700; i++) {
        expected[i % 3][i / 3 / 70][i / 3 % 70 * 2] = pixels[i / 3 * 4 + order[i % 3]];
    }
    lamella_buffer buffer = {planes, sizeof planes - 11, 150, 2, sizeof planes[0],
                             order,  .sample_count = 3};
    ck_assert(lamella_read(&region, &buffer, NULL));
    ck_assert_mem_eq(planes, expected, sizeof planes);
    buffer.size--;
    expect_failure(region, buffer, LAMELLA_ERROR_ARGUMENT, "too short");
    ck_assert_mem_eq(planes, expected, sizeof planes);
    lamella_close(image);
}
END_TEST

START_TEST(bad_requests_are_refused_by_name)
{
    lamella_image *image = scene_open("sound.svs");
    const struct {
        lamella_region region;
        lamella_code code;
        const char *words;
    } cases[] = {
        {{NULL, .width = 1, .height = 1}, LAMELLA_ERROR_ARGUMENT, "no image"},
        {{image, .width = 1}, LAMELLA_ERROR_ARGUMENT, "empty"},
        {{image, 0, 0, 1, 1, .level = 65536}, LAMELLA_ERROR_NOT_FOUND, "no level 65536"},
        {{image, 0, 0, 1, 1, .plane = 2}, LAMELLA_ERROR_NOT_FOUND, "no plane 2"},
        {{image, 0, 0, 1, 1, .mpp = NAN}, LAMELLA_ERROR_ARGUMENT, "mpp must"},
        {{image, 0, 0, 1, 1, 1, .mpp = 1}, LAMELLA_ERROR_ARGUMENT, "not both"},
        {{image, 0, 0, 1, 1, .pixels = 6}, LAMELLA_ERROR_ARGUMENT, "no pixel format"},
        {{image, .width = UINT32_MAX, .height = UINT32_MAX}, LAMELLA_ERROR_LIMIT, "overflows"},
        {{image, .width = 1 << 16, .height = 1 << 16}, LAMELLA_ERROR_ARGUMENT, "too short"},
    };
    for (size_t i = 0; i < LM_COUNT(cases); i++) {
        expect_failure(cases[i].region, packed, cases[i].code, cases[i].words);
    }
    const lamella_region sound = {image, .width = 3, .height = 3};
    expect_failure(sound, (lamella_buffer){.size = 99}, LAMELLA_ERROR_ARGUMENT, "NULL");
    expect_failure(sound, (lamella_buffer){pixels, 99, .row_stride = SIZE_MAX / 2 + 1},
                   LAMELLA_ERROR_ARGUMENT, "overflow");
    expect_failure(sound,
                   (lamella_buffer){pixels, 99, .samples = (uint32_t[]){3}, .sample_count = 1},
                   LAMELLA_ERROR_ARGUMENT, "no sample 3");
    lamella_close(image);
}
END_TEST

START_TEST(a_missing_tile_is_transparent_and_a_damaged_one_fails_alone)
{
    lamella_image *image = scene_open("faulty.svs");
    uint8_t rows[3][8];
    const lamella_region regions[] = {
        {image, 63, 0, 2, 1, .pixels = LAMELLA_PIXELS_STORED_ALPHA},
        {image, 127, 64, 2, 1, .pixels = LAMELLA_PIXELS_RGBA},
        {image, 126, 64, 2, 1, .pixels = LAMELLA_PIXELS_RGBA},
    };
    lamella_buffer buffers[3];
    for (size_t i = 0; i < 3; i++) {
        buffers[i] = (lamella_buffer){.data = memset(rows[i], 7, 8), .size = 8};
    }
    lamella_error errors[3];
    ck_assert_uint_eq(lamella_read_many(regions, buffers, 3, errors), 1);
    ck_assert(errors[0].code == LAMELLA_OK && rows[0][3] == 255 && rows[0][7] == 0);
    ck_assert(errors[1].code == LAMELLA_ERROR_DAMAGED && scene_is_zero(rows[1], 8));
    ck_assert_ptr_nonnull(strstr(errors[1].message, "tile 2,1"));
    ck_assert(errors[2].code == LAMELLA_OK && scene_matches(&regions[2], rows[2]));
    lamella_close(image);
}
END_TEST

START_TEST(more_regions_than_the_window_and_the_budget_hold)
{
    enum {
        COUNT = 5000
    };
    static lamella_region regions[COUNT];
    ck_assert(
        lamella_configure(&(lamella_settings){16 << 20, .backend = LAMELLA_BACKEND_CPU}, NULL));
    lamella_image *image = scene_open("sound.svs");
    for (int i = 0; i < COUNT; i++) {
        regions[i] = (lamella_region){image, i % 590, i % 97, .width = 12, .height = 3};
    }
    const lamella_batch *batch = lamella_read_batch(regions, COUNT, LAMELLA_HOST, NULL);
    ck_assert_uint_eq(batch->counters.cpu_tiles, 20);
    for (int i = 0; i < COUNT; i++) {
        ck_assert(scene_matches(&regions[i], batch->surfaces[i].data));
    }
    lamella_batch_release(batch);
    lamella_close(image);
}
END_TEST

START_TEST(settings_are_checked_and_can_change)
{
    lamella_error error;
    setenv("LAMELLA_MEMORY", "lots", 1);
    ck_assert_ptr_null(lamella_open(scene_path("sound.svs"), 0, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "LAMELLA_MEMORY: \"lots\""));
    setenv("LAMELLA_MEMORY", "0,5 GB", 1);
    lamella_image *image = scene_open("sound.svs");
    const lamella_region region = {image, .width = 100, .height = 50};
    ck_assert(lamella_read(&region, &packed, NULL));
    ck_assert(!lamella_configure(&(lamella_settings){.memory = 256}, NULL));
    ck_assert(lamella_configure(&(lamella_settings){32 << 20, 0, 1, LAMELLA_BACKEND_CPU}, NULL));
    ck_assert(lamella_read(&region, &packed, NULL) && scene_matches(&region, pixels));
    ck_assert_ptr_null(lamella_read_batch(&region, 1, LAMELLA_DEVICE, &error));
    ck_assert_int_eq(error.code, LAMELLA_ERROR_DEVICE);
    lamella_close(image);
}
END_TEST

START_TEST(a_plugins_default_yields_to_any_setting)
{
    unsetenv("LAMELLA_MEMORY");
    lamella_set_default_memory(256); /* too little, so that its use shows */
    ck_assert(!lamella_configure(NULL, NULL));
    ck_assert(lamella_configure(&(lamella_settings){.memory = 32 << 20}, NULL));
    setenv("LAMELLA_MEMORY", "32M", 1);
    ck_assert(lamella_configure(NULL, NULL));
}
END_TEST

START_TEST(the_null_of_a_failed_call_is_an_error)
{
    lamella_error errors[6] = {0};
    uint32_t side;
    ck_assert(!lamella_image_info(NULL) && !lamella_image_property(NULL, "a"));
    ck_assert(!lamella_open_associated(NULL, "label", &errors[0]));
    ck_assert(!lamella_read_profile(NULL, pixels, 1, &errors[1]));
    ck_assert(!lamella_size_at_mpp(NULL, 1, &side, &side, &errors[2]));
    ck_assert(!lamella_batch_download(NULL, &errors[3]));
    ck_assert(!lamella_batch_copy(NULL, 0, &packed, &errors[4]));
    ck_assert(!lamella_batch_to_dlpack(NULL, &errors[5]));
    for (size_t i = 0; i < LM_COUNT(errors); i++) {
        ck_assert_int_eq(errors[i].code, LAMELLA_ERROR_ARGUMENT);
    }
}
END_TEST

START_TEST(device_output_needs_a_gpu)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    lamella_image *image = scene_open("sound.svs");
    const lamella_region region = {image, .width = 8, .height = 8};
    lamella_error error;
    ck_assert_ptr_null(lamella_read_batch(&region, 1, LAMELLA_DEVICE, &error));
    ck_assert(error.code == LAMELLA_ERROR_DEVICE && lamella_read(&region, &packed, NULL));
    expect_failure(region, (lamella_buffer){pixels, 192, .residency = LAMELLA_DEVICE},
                   LAMELLA_ERROR_DEVICE, error.message);
    ck_assert(lamella_configure(&(lamella_settings){.backend = LAMELLA_BACKEND_CUDA}, NULL));
    uint8_t stale[8 * 8 * 3];
    memset(stale, 7, sizeof stale);
    expect_failure(region, (lamella_buffer){.data = stale, .size = sizeof stale},
                   LAMELLA_ERROR_DEVICE, error.message);
    ck_assert_mem_eq(stale, (uint8_t[sizeof stale]){0}, sizeof stale);
    lamella_close(image);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("regions");
    tcase_add_test(tests, metadata_describes_the_slide);
    tcase_add_test(tests, any_path_opens);
    tcase_add_test(tests, what_is_no_image_is_refused);
    tcase_add_test(tests, regions_lie_anywhere);
    tcase_add_test(tests, a_scale_that_is_stored_gives_that_level);
    tcase_add_test(tests, strides_place_every_sample_and_touch_nothing_else);
    tcase_add_test(tests, bad_requests_are_refused_by_name);
    tcase_add_test(tests, a_missing_tile_is_transparent_and_a_damaged_one_fails_alone);
    tcase_add_test(tests, more_regions_than_the_window_and_the_budget_hold);
    tcase_add_test(tests, settings_are_checked_and_can_change);
    tcase_add_test(tests, a_plugins_default_yields_to_any_setting);
    tcase_add_test(tests, the_null_of_a_failed_call_is_an_error);
    tcase_add_test(tests, device_output_needs_a_gpu);
    return scene_run("library", tests);
}
