/* Runs a fuzz target on its seeds and its kept inputs. Given a folder, it leaves the seeds there.
 */
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static glob_t kept;
static const char *seed_folder;

START_TEST(kept_inputs_do_no_harm)
{
    size_t size;
    uint8_t *bytes = test_read_file(kept.gl_pathv[_i], &size);
    ck_assert_int_eq(LLVMFuzzerTestOneInput(bytes, size), 0);
    free(bytes);
}
END_TEST

static void write_seed(uint32_t number, const uint8_t *bytes, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, number);
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file, "cannot write %s", path);
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(seeds_do_no_harm)
{
    for (uint32_t number = 0; number < test_seed_count; number++) {
        size_t size;
        uint8_t *bytes = test_make_seed(number, &size);
        ck_assert_int_eq(LLVMFuzzerTestOneInput(bytes, size), 0);
        if (seed_folder) {
            write_seed(number, bytes, size);
        }
        free(bytes);
    }
}
END_TEST

int main(int argc, char **argv)
{
    seed_folder = argc > 1 ? argv[1] : NULL;
    /* `make check` names the source folder; by hand, run this from there. */
    const char *root = getenv("srcdir");
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/tests/fuzz/%s/inputs/*", root ? root : ".",
             test_fuzz_name);
    Suite *suite = suite_create(test_fuzz_name);
    TCase *cases = tcase_create("replay");
    if (glob(pattern, 0, NULL, &kept) == 0) {
        tcase_add_loop_test(cases, kept_inputs_do_no_harm, 0, (int)kept.gl_pathc);
    }
    tcase_add_test(cases, seeds_do_no_harm);
    suite_add_tcase(suite, cases);
    const int status = test_run(suite);
    globfree(&kept);
    return status;
}
