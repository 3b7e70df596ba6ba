#include "tests/encode/batch.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Whether pngcheck runs and accepts the file, which it reads from standard input. */
static bool pngcheck_accepts(const uint8_t *file, size_t size)
{
    const int input = memfd_create("png", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    char program[] = "pngcheck", quiet[] = "-q";
    char *const arguments[] = {program, quiet, NULL};
    pid_t child;
    int status = -1;
    if (pwrite(input, file, size, 0) == (ssize_t)size &&
        posix_spawnp(&child, program, &actions, NULL, arguments, environ) == 0) {
        waitpid(child, &status, 0);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    return status == 0;
}

static bool have_pngcheck(void)
{
    // NOLINTNEXTLINE(cert-env33-c): a fixed command
    return system("command -v pngcheck >/dev/null") == 0;
}

START_TEST(both_backends_pass)
{
    test_random random = {1};
    test_picture pictures[2 * PAINT_COUNT];
    for (uint32_t i = 0; i < LM_COUNT(pictures); i++) {
        pictures[i] = picture_paint(1 + 13 * i, 1 + 7 * i, i % 2 ? AS_PNG_WITH_ALPHA : AS_PNG,
                                    i / 2, &random);
    }
    batch_encode(pictures, LM_COUNT(pictures));
    for (size_t i = 0; i < LM_COUNT(pictures); i++) {
        ck_assert(pngcheck_accepts(pictures[i].file, pictures[i].size));
        picture_encode_on_cpu(&pictures[i]);
        ck_assert(pngcheck_accepts(pictures[i].file, pictures[i].size));
    }
    pictures[0].file[pictures[0].size - 13] ^= 1;
    ck_assert(!pngcheck_accepts(pictures[0].file, pictures[0].size));
    pictures_free(pictures, LM_COUNT(pictures));
}
END_TEST

int main(void)
{
    if (!have_pngcheck()) {
        test_skip("pngcheck is not installed");
    }
    batch_need_device();
    Suite *suite = suite_create("pngcheck");
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, both_backends_pass);
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
