/* The catalog: confinement, versions, descriptors, memory and listing. */
#include "tests/format/cells.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tiffio.h>
#include <unistd.h>

enum {
    MEMORY = 16 << 20,
    THREADS = 6,
};

static test_folder folder;

static void set_up(void)
{
    folder = test_folder_create(MEMORY);
}

static void tear_down(void)
{
    test_folder_destroy(&folder);
}

static const char *path_of(const char *id)
{
    return test_folder_path(&folder, id);
}

static const char *numbered(uint32_t number)
{
    static _Thread_local char id[16];
    snprintf(id, sizeof id, "%06u", number);
    return id;
}

static void write_slide(const char *id, uint32_t seed)
{
    test_write_slide(
        &folder, id,
        &(slide_options){
            .width = 64, .height = 32, .tile_size = 32, .lossless = true, .context = &seed});
}

static void make_folder(const char *id)
{
    ck_assert_int_eq(mkdir(path_of(id), 0700), 0);
}

static void make_link(const char *id, const char *target)
{
    ck_assert_int_eq(symlink(target, path_of(id)), 0);
}

static void make_copies(const char *id, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        ck_assert_int_eq(link(path_of(id), path_of(numbered(i))), 0);
    }
}

static void expect_pixels(const char *id, uint32_t seed)
{
    const lm_image *image = test_open_image(&folder, id);
    ck_assert_str_eq(image->id, id);
    ck_assert_int_eq(test_pattern_error(image, (lm_cell_key){.column = 1}, seed), 0);
    lm_image_release(image);
}

static void expect_found(const char *search, const char *after, size_t limit, const char *expected)
{
    lm_listing listing;
    lm_error error = {0};
    ck_assert_msg(lm_catalog_list(folder.catalog, NULL, search, after, limit, &listing, &error),
                  "%s", error.message);
    char text[512] = "";
    size_t length = 0;
    for (size_t i = 0; i < listing.count; i++) {
        length += (size_t)snprintf(text + length, sizeof text - length, "%s;", listing.ids[i]);
    }
    snprintf(text + length, sizeof text - length, "%s", listing.more ? "more" : "");
    ck_assert_str_eq(text, expected);
    lm_listing_free(&listing);
}

static void expect_list(const char *after, size_t limit, const char *expected)
{
    expect_found(NULL, after, limit, expected);
}

/* Serves "root", beside files that must stay out of reach. */
static void make_confined_tree(void)
{
    make_folder("root");
    make_folder("root/a");
    make_folder("root2");
    write_slide("root/a/in.svs", 1);
    write_slide("out.svs", 2);
    write_slide("root2/out.svs", 2);
    make_link("root/relative.svs", "a/in.svs");
    make_link("root/absolute.svs", path_of("root/a/in.svs"));
    make_link("root/round.svs", "../root/a/in.svs");
    make_link("root/alias", "a");
    make_link("root/up", "..");
    make_link("root/self", ".");
    make_link("root/loop", "loop");
    make_link("root/dangling", "nothing");
    make_link("root/escape.svs", "../out.svs");
    make_link("root/sibling.svs", path_of("root2/out.svs"));
    ck_assert_int_eq(mkfifo(path_of("root/fifo"), 0600), 0);
    make_link("root/to-fifo", "fifo");
    test_restart_catalog(&folder, (lm_catalog_settings){.path = path_of("root")});
}

START_TEST(only_what_is_inside_can_be_opened)
{
    make_confined_tree();
    const char *inside[] = {"a/in.svs", "relative.svs", "absolute.svs", "round.svs",
                            "alias/in.svs"};
    for (size_t i = 0; i < LM_COUNT(inside); i++) {
        expect_pixels(inside[i], 1);
    }
    static char long_id[2 * PATH_MAX];
    memset(long_id, 'a', sizeof long_id - 1);
    const char *refused[] = {"../out.svs",
                             "a/../../out.svs",
                             "up/out.svs",
                             "escape.svs",
                             "sibling.svs",
                             "up",
                             "a/../a/in.svs",
                             "./a/in.svs",
                             "a//in.svs",
                             "/a/in.svs",
                             "a/in.svs/",
                             "a/in.svs/x",
                             "",
                             "..",
                             "loop",
                             "dangling",
                             long_id};
    for (size_t i = 0; i < LM_COUNT(refused); i++) {
        test_expect_refusal(&folder, refused[i], LM_ERROR_NOT_FOUND, "no such file");
    }
    test_expect_refusal(&folder, path_of("out.svs"), LM_ERROR_NOT_FOUND, "no such file");
    test_expect_refusal(&folder, "a", LM_ERROR_NOT_FOUND, "folder");
    test_expect_refusal(&folder, "fifo", LM_ERROR_UNSUPPORTED, "not a regular file");
    test_expect_refusal(&folder, "to-fifo", LM_ERROR_UNSUPPORTED, "not a regular file");
}
END_TEST

START_TEST(only_what_is_inside_is_listed)
{
    make_confined_tree();
    const char *all = "a/in.svs;absolute.svs;relative.svs;round.svs;";
    expect_list(NULL, 10, all);
    expect_list("../a", 10, all);
    expect_list("/", 10, all);
    expect_list("a/../../a", 10, all);
    expect_list("up/a", 10, "");
}
END_TEST

START_TEST(a_single_file_hides_its_neighbours)
{
    write_slide("a.svs", 1);
    write_slide("b.svs", 2);
    make_folder("links");
    make_link("links/one.svs", "../a.svs");
    ck_assert_ptr_null(lm_catalog_single_id(folder.catalog));
    test_restart_catalog(&folder, (lm_catalog_settings){.path = path_of("links/one.svs")});
    ck_assert_str_eq(lm_catalog_single_id(folder.catalog), "one.svs");
    expect_pixels("one.svs", 1);
    expect_list(NULL, 5, "one.svs;");
    expect_list("one.svs", 5, "");
    test_restart_catalog(&folder, (lm_catalog_settings){.path = path_of("a.svs")});
    test_expect_refusal(&folder, "b.svs", LM_ERROR_NOT_FOUND, "no such file");

    lm_error error;
    const lm_catalog_settings absent = {.path = path_of("absent")};
    ck_assert_ptr_null(lm_catalog_create(&absent, folder.budget, &error));
    ck_assert_int_eq(error.code, LM_ERROR_NOT_FOUND);
}
END_TEST

START_TEST(names_are_just_bytes)
{
    const char *names[] = {
        "a b%20#?.svs", "Pr\xC3\xA4parat.SVS", "\xFF\xFE\n\\", "..a", "...", "-"};
    for (uint32_t i = 0; i < LM_COUNT(names); i++) {
        write_slide(names[i], i);
        expect_pixels(names[i], i);
    }
    expect_list(NULL, 9, "-;Pr\xC3\xA4parat.SVS;a b%20#?.svs;\xFF\xFE\n\\;");
}
END_TEST

START_TEST(a_search_ignores_case_and_accents)
{
    make_folder("Liver");
    const char *ids[] = {"Liver/1.svs", "Liver/2.svs", "Mu\xCC\x88ller.svs", "M\xDCLLER",
                         "Жук.svs"};
    for (size_t i = 0; i < LM_COUNT(ids); i++) {
        write_slide(ids[i], 1);
    }
    expect_found("lIVER/", NULL, 1, "Liver/1.svs;more");
    expect_found("liver", "Liver/1.svs", 1, "Liver/2.svs;");
    expect_found("müller", NULL, 9, "Mu\xCC\x88ller.svs;M\xDCLLER;");
    expect_found("muller.", NULL, 9, "Mu\xCC\x88ller.svs;");
    expect_found("жУК", NULL, 9, "Жук.svs;");
    expect_found("*\xF0", NULL, 9, "");
}
END_TEST

START_TEST(pages_join_up_from_any_place)
{
    const char *ids[] = {"a/b/c.svs", "a/d.svs", "a-1.svs", "a.svs", "e/f/g/h.svs", "z"};
    const char *folders[] = {"a", "a/b", "a/empty", "e", "e/f", "e/f/g", ".hidden"};
    for (size_t i = 0; i < LM_COUNT(folders); i++) {
        make_folder(folders[i]);
    }
    for (size_t i = 0; i < LM_COUNT(ids); i++) {
        test_write_bytes(&folder, ids[i], "II*\0", 4);
    }
    test_write_bytes(&folder, ".hidden/a.svs", "II*\0", 4);
    test_write_bytes(&folder, "a/notes.svs", "notes", 5);
    test_write_bytes(&folder, "zz.svs", "", 0);
    for (size_t i = 0; i < LM_COUNT(ids); i++) {
        char page[64];
        snprintf(page, sizeof page, "%s;%s", ids[i], i + 1 < LM_COUNT(ids) ? "more" : "");
        expect_list(i ? ids[i - 1] : NULL, 1, page);
    }
    expect_list("b/deleted/x.svs", 9, "e/f/g/h.svs;z;");
    expect_list(NULL, 0, "more");
}
END_TEST

START_TEST(a_large_folder_is_listed_in_order)
{
    enum {
        COUNT = 5000
    };
    test_write_bytes(&folder, ".seed", "MM\0*", 4);
    make_copies(".seed", COUNT);
    lm_listing listing = {.more = true};
    uint32_t seen = 0;
    while (listing.more) {
        lm_listing_free(&listing);
        ck_assert(lm_catalog_list(folder.catalog, NULL, NULL, seen ? numbered(seen - 1) : NULL,
                                  1500, &listing, NULL));
        for (size_t i = 0; i < listing.count; i++) {
            ck_assert_str_eq(listing.ids[i], numbered(seen++));
        }
    }
    lm_listing_free(&listing);
    ck_assert_uint_eq(seen, COUNT);
}
END_TEST

static void replace_by_rename(void)
{
    write_slide("new", 2);
    ck_assert_int_eq(rename(path_of("new"), path_of("a.svs")), 0);
}

/* As `cp -p` would, with the same size: only the change time tells. */
static void rewrite_keeping_times(void)
{
    struct stat before;
    ck_assert_int_eq(stat(path_of("a.svs"), &before), 0);
    write_slide("a.svs", 2);
    ck_assert_int_eq(truncate(path_of("a.svs"), before.st_size), 0);
    const struct timespec times[2] = {before.st_atim, before.st_mtim};
    ck_assert_int_eq(utimensat(AT_FDCWD, path_of("a.svs"), times, 0), 0);
}

static void cut_short(void)
{
    ck_assert_int_eq(truncate(path_of("a.svs"), 100), 0);
}

static void delete_file(void)
{
    ck_assert_int_eq(unlink(path_of("a.svs")), 0);
}

static void (*const changes[])(void) = {replace_by_rename, rewrite_keeping_times, cut_short,
                                        delete_file};

/* Each change, with the old version's descriptor still open and with it gone. */
START_TEST(a_changed_file_never_gives_new_bytes_to_the_old_image)
{
    write_slide("a.svs", 1);
    ck_assert_int_eq(truncate(path_of("a.svs"), 20000), 0);
    write_slide("other.svs", 3);
    test_restart_catalog(&folder, (lm_catalog_settings){.max_open_files = _i % 2 ? 1 : 8});
    const lm_image *old = test_open_image(&folder, "a.svs");
    expect_pixels("other.svs", 3);
    changes[_i / 2]();
    ck_assert_int_eq(test_read_cell(old, (lm_cell_key){0}).code, LM_ERROR_CHANGED);
    lm_catalog_forget(folder.catalog, old);
    ck_assert_ptr_null(lm_catalog_peek(folder.catalog, "a.svs"));
    if (changes[_i / 2] == cut_short) {
        test_expect_refusal(&folder, "a.svs", LM_ERROR_DAMAGED, "truncated");
    } else if (changes[_i / 2] == delete_file) {
        test_expect_refusal(&folder, "a.svs", LM_ERROR_NOT_FOUND, "no such file");
    } else {
        expect_pixels("a.svs", 2);
        const lm_image *current = test_open_image(&folder, "a.svs");
        ck_assert(current->serial != old->serial && current->version != old->version);
        lm_image_release(current);
    }
    lm_image_release(old);
}
END_TEST

static void *overwrite_in_one_call(void *contents)
{
    const test_tiff *tiff = contents;
    const int file = open(path_of("a.svs"), O_WRONLY | O_CLOEXEC);
    const bool written = write(file, tiff->bytes, tiff->size) == (ssize_t)tiff->size;
    close(file);
    return written ? contents : NULL;
}

/* The description lies at the far end, which the write reaches long after it has set the times. */
START_TEST(opening_waits_for_a_write_that_is_under_way)
{
    enum {
        SIZE = 64 << 20
    };
    const char *text = "Aperio|MPP=1";
    test_tiff tiff = test_tiff_generate(
        &folder, &(slide_options){.width = 16, .height = 16, .tile_size = 16, .description = text});
    uint8_t *padded = calloc(SIZE, 1);
    ck_assert_ptr_nonnull(padded);
    memcpy(padded, tiff.bytes, tiff.size);
    free(tiff.bytes);
    tiff = (test_tiff){padded, SIZE};
    memcpy(padded + SIZE - 16, text, strlen(text) + 1);
    test_tiff_put(test_tiff_entry(tiff, 0, TIFFTAG_IMAGEDESCRIPTION) + 8, 4, SIZE - 16);
    test_write_bytes(&folder, "a.svs", padded, SIZE);
    const lm_image *old = test_open_image(&folder, "a.svs");

    padded[SIZE - 16 + strlen(text) - 1] = '2';
    pthread_t writer;
    ck_assert_int_eq(pthread_create(&writer, NULL, overwrite_in_one_call, &tiff), 0);
    const lm_image *current = test_open_image(&folder, "a.svs");
    while (current == old) {
        lm_image_release(current);
        current = test_open_image(&folder, "a.svs");
    }
    ck_assert(old->mpp_x == 1 && current->mpp_x == 2);
    void *written;
    pthread_join(writer, &written);
    ck_assert_ptr_nonnull(written);
    lm_image_release(current);
    lm_image_release(old);
    free(padded);
}
END_TEST

START_TEST(a_link_is_followed_afresh)
{
    write_slide("a.svs", 1);
    write_slide("b.svs", 2);
    make_link("latest", "a.svs");
    expect_pixels("latest", 1);
    ck_assert_int_eq(unlink(path_of("latest")), 0);
    make_link("latest", "b.svs");
    expect_pixels("latest", 2);
}
END_TEST

START_TEST(an_idle_image_gives_way_and_keeps_its_serial)
{
    write_slide("a.svs", 1);
    ck_assert_ptr_null(lm_catalog_peek(folder.catalog, "a.svs"));
    const lm_image *image = test_open_image(&folder, "a.svs");
    const uint64_t serial = image->serial;
    ck_assert(!lm_budget_reserve(folder.budget, MEMORY));
    ck_assert_int_eq(test_pattern_error(image, (lm_cell_key){0}, 1), 0);
    lm_image_release(image);

    ck_assert(lm_budget_reserve(folder.budget, MEMORY));
    const lm_catalog_counts counts = lm_catalog_read_counts(folder.catalog);
    ck_assert(counts.open_images == 0 && counts.open_files == 0);
    test_expect_refusal(&folder, "a.svs", LM_ERROR_BUSY, "budget");
    lm_budget_release(folder.budget, MEMORY);
    image = test_open_image(&folder, "a.svs");
    ck_assert_uint_eq(image->serial, serial);
    lm_image_release(image);
}
END_TEST

static bool evict_pixels(void *context, size_t bytes)
{
    size_t *held = context;
    const size_t freed = LM_MIN(bytes, *held);
    lm_budget_release(folder.budget, freed);
    *held -= freed;
    return freed > 0;
}

START_TEST(cached_pixels_give_way_before_a_recent_image)
{
    write_slide("a.svs", 1);
    expect_pixels("a.svs", 1);
    size_t held = MEMORY - lm_budget_used(folder.budget);
    ck_assert(lm_budget_reserve(folder.budget, held));
    lm_budget_add_reclaimer(folder.budget, evict_pixels, &held);
    ck_assert(lm_budget_reserve(folder.budget, 100000));
    ck_assert_uint_eq(lm_catalog_read_counts(folder.catalog).open_images, 1);
    lm_budget_release(folder.budget, held + 100000);
    lm_budget_remove_reclaimer(folder.budget, &held);
}
END_TEST

/* Gives a slide of two tiles 512 x 400 of them, all with the first one's bytes but for one. */
static void write_huge_slide(uint32_t missing)
{
    enum {
        TILES = 512 * 400
    };
    test_tiff tiff =
        test_tiff_generate(&folder, &(slide_options){.width = 32, .height = 16, .tile_size = 16});
    const uint16_t tags[2] = {TIFFTAG_TILEOFFSETS, TIFFTAG_TILEBYTECOUNTS};
    uint8_t *grown = realloc(tiff.bytes, tiff.size + 2 * 4 * TILES);
    ck_assert_ptr_nonnull(grown);
    tiff.bytes = grown;
    for (size_t i = 0; i < 2; i++) {
        const uint32_t value = test_tiff_item(tiff, 0, tags[i], 0);
        uint8_t *entry = test_tiff_entry(tiff, 0, tags[i]);
        test_tiff_put(entry + 2, 2, TIFF_LONG);
        test_tiff_put(entry + 4, 4, TILES);
        test_tiff_put(entry + 8, 4, (uint32_t)tiff.size);
        for (uint32_t tile = 0; tile < TILES; tile++, tiff.size += 4) {
            test_tiff_put(tiff.bytes + tiff.size, 4, tile == missing ? 0 : value);
        }
    }
    test_tiff_set_item(tiff, 0, TIFFTAG_IMAGEWIDTH, 0, 512 * 16);
    test_tiff_set_item(tiff, 0, TIFFTAG_IMAGELENGTH, 0, 400 * 16);
    test_tiff_save(&folder, tiff);
}

static size_t count_descriptors(void)
{
    DIR *stream = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(stream);
    size_t count = 0;
    while (readdir(stream)) {
        count++;
    }
    closedir(stream);
    return count;
}

START_TEST(a_thousand_huge_slides_stay_open_in_little_memory)
{
    static const lm_image *images[1000];
    write_huge_slide(300 * 512 + 7);
    make_copies("a.svs", LM_COUNT(images));
    test_restart_catalog(&folder, (lm_catalog_settings){.max_open_files = 10});
    const size_t descriptors = count_descriptors();
    for (uint32_t i = 0; i < LM_COUNT(images); i++) {
        images[i] = test_open_image(&folder, numbered(i));
    }
    for (uint32_t i = 0; i < LM_COUNT(images); i++) {
        bool missing;
        ck_assert(lm_image_tile_missing(images[i], 0, 7, i % 400, &missing, NULL));
        ck_assert(missing == (i % 400 == 300));
        const lm_cell_key key = {.column = 511, .row = i % 400};
        ck_assert_int_eq(test_read_cell(images[i], key).code, LM_OK);
    }
    ck_assert_uint_eq(lm_catalog_read_counts(folder.catalog).open_images, LM_COUNT(images));
    ck_assert_uint_eq(count_descriptors(), descriptors + 10);
    ck_assert_uint_lt(lm_budget_peak(folder.budget), 10 << 20);
    for (uint32_t i = 0; i < LM_COUNT(images); i++) {
        lm_image_release(images[i]);
    }
}
END_TEST

static pthread_barrier_t start_line;

static void run_threads(void *(*work)(void *), void *results[THREADS], void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start_line, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++) {
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, NULL), 0);
    }
    pthread_barrier_wait(&start_line);
    meanwhile();
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], &results[i]);
    }
    pthread_barrier_destroy(&start_line);
}

static void *open_at_once(void *unused)
{
    (void)unused;
    pthread_barrier_wait(&start_line);
    return (void *)lm_catalog_open(folder.catalog, "a.svs", NULL);
}

static void look_up_another(void)
{
    test_expect_refusal(&folder, "b.svs", LM_ERROR_NOT_FOUND, "no such file");
}

START_TEST(simultaneous_opens_share_one_image)
{
    void *images[THREADS];
    write_slide("a.svs", 1);
    run_threads(open_at_once, images, look_up_another);
    for (size_t i = 0; i < THREADS; i++) {
        ck_assert_ptr_nonnull(images[i]);
        ck_assert_ptr_eq(images[i], images[0]);
        lm_image_release(images[i]);
    }
}
END_TEST

static atomic_bool replacing;

static bool has_bytes(const lm_cell_read *cell, uint32_t coded_bytes)
{
    return cell->fragment ? cell->fragment->coded_bytes == coded_bytes
                          : cell->error.code == LM_ERROR_CHANGED;
}

/* Each version is told by its scale, and its tiles by their lengths. */
static uint32_t coded_bytes[2][2];

static void *read_while_replaced(void *unused)
{
    (void)unused;
    bool sound = true;
    pthread_barrier_wait(&start_line);
    while (sound && replacing) {
        lm_error error;
        const lm_image *image = lm_catalog_peek(folder.catalog, "a.svs");
        image = image ? image : lm_catalog_open(folder.catalog, "a.svs", &error);
        if (!image) {
            sound = error.code == LM_ERROR_CHANGED;
            continue;
        }
        for (uint32_t column = 0; column < 2; column++) {
            lm_cell_read cell = {.key.column = column};
            lm_image_read_cells(image, &cell, 1, &(lm_read_counts){0});
            sound &= has_bytes(&cell, coded_bytes[image->mpp_x > 1][column]);
            if (!cell.fragment) {
                lm_catalog_forget(folder.catalog, image);
            }
            free(cell.fragment);
        }
        lm_image_release(image);
        sched_yield();
    }
    return sound ? &folder : NULL;
}

static void write_version(const char *id, uint32_t version)
{
    test_write_slide(&folder, id,
                     &(slide_options){.width = 64,
                                      .height = 32,
                                      .tile_size = 32,
                                      .lossless = version,
                                      .description = version ? "Aperio|MPP=2" : "Aperio|MPP=1"});
}

static void keep_replacing(void)
{
    for (uint32_t i = 0; i < 40; i++) {
        write_version("new", i % 2);
        ck_assert_int_eq(rename(path_of("new"), path_of("a.svs")), 0);
        lm_image_release(test_open_image(&folder, "a.svs"));
    }
    replacing = false;
}

START_TEST(readers_see_one_version_at_a_time)
{
    test_restart_catalog(&folder, (lm_catalog_settings){.max_open_files = 2});
    for (uint32_t i = 0; i < 4; i++) {
        write_version("a.svs", i / 2);
        const lm_image *image = test_open_image(&folder, "a.svs");
        lm_cell_read cell = {.key.column = i % 2};
        lm_image_read_cells(image, &cell, 1, &(lm_read_counts){0});
        ck_assert_ptr_nonnull(cell.fragment);
        coded_bytes[i / 2][i % 2] = cell.fragment->coded_bytes;
        free(cell.fragment);
        lm_image_release(image);
    }
    ck_assert(coded_bytes[0][0] != coded_bytes[1][0] && coded_bytes[0][1] != coded_bytes[1][1]);
    void *sound[THREADS];
    replacing = true;
    run_threads(read_while_replaced, sound, keep_replacing);
    for (size_t i = 0; i < THREADS; i++) {
        ck_assert_ptr_nonnull(sound[i]);
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("catalog");
    TCase *cases = tcase_create("catalog");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, only_what_is_inside_can_be_opened);
    tcase_add_test(cases, only_what_is_inside_is_listed);
    tcase_add_test(cases, a_single_file_hides_its_neighbours);
    tcase_add_test(cases, names_are_just_bytes);
    tcase_add_test(cases, a_search_ignores_case_and_accents);
    tcase_add_test(cases, pages_join_up_from_any_place);
    tcase_add_test(cases, a_large_folder_is_listed_in_order);
    tcase_add_loop_test(cases, a_changed_file_never_gives_new_bytes_to_the_old_image, 0,
                        2 * LM_COUNT(changes));
    tcase_add_test(cases, opening_waits_for_a_write_that_is_under_way);
    tcase_add_test(cases, a_link_is_followed_afresh);
    tcase_add_test(cases, an_idle_image_gives_way_and_keeps_its_serial);
    tcase_add_test(cases, cached_pixels_give_way_before_a_recent_image);
    tcase_add_test(cases, a_thousand_huge_slides_stay_open_in_little_memory);
    tcase_add_test(cases, simultaneous_opens_share_one_image);
    tcase_add_test(cases, readers_see_one_version_at_a_time);
    suite_add_tcase(suite, cases);
    return test_run(suite);
}
