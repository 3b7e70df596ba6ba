/* Runs the fuzzer's target on its seeds, and on kept inputs that reach rare paths or faults. */
#include "tests/codestream/decode.h"
#include "tests/fuzz/seed.h"
#include "tests/fuzz/target.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static glob_t kept;

START_TEST(kept_inputs_do_no_harm)
{
    size_t size;
    uint8_t *bytes = test_read_file(kept.gl_pathv[_i], &size);
    ck_assert_int_eq(LLVMFuzzerTestOneInput(bytes, size), 0);
    free(bytes);
}
END_TEST

START_TEST(seeds_are_valid)
{
    for (uint32_t number = 0; number < TEST_SEED_COUNT; number++) {
        const test_bytes seed = test_make_seed(number);
        lm_error error = {0};
        free(test_decode_file(seed.bytes, seed.size, &error).pixels);
        ck_assert_msg(error.code == LM_OK, "seed %u: %s", number, error.message);
        ck_assert_int_eq(LLVMFuzzerTestOneInput(seed.bytes, seed.size), 0);
        free(seed.bytes);
    }
}
END_TEST

int main(void)
{
    /* `make check` names the source folder; by hand, run this from there. */
    const char *root = getenv("srcdir");
    if ((root && chdir(root) != 0) || glob("tests/fuzz/inputs/*", 0, NULL, &kept) != 0) {
        fprintf(stderr, "cannot find tests/fuzz/inputs\n");
        return EXIT_FAILURE;
    }
    Suite *suite = suite_create("fuzzer replay");
    TCase *cases = tcase_create("replay");
    tcase_add_loop_test(cases, kept_inputs_do_no_harm, 0, (int)kept.gl_pathc);
    tcase_add_test(cases, seeds_are_valid);
    suite_add_tcase(suite, cases);
    const int status = test_run(suite);
    globfree(&kept);
    return status;
}
