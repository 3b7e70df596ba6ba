#include "tests/support/checkasm.h"

#include "base/portable.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    GUARD_BYTES = 256,
    PATTERN = 0xA5,
    BENCH_ROUNDS = 15,
};

#define ROUND_NANOSECONDS 2e6

static unsigned long seed = 1;
static bool is_bench;

void checkasm_start(int argc, char **argv)
{
    static const char seed_option[] = "--seed=";
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--bench") == 0) {
            is_bench = true;
        } else if (strncmp(argv[i], seed_option, strlen(seed_option)) == 0) {
            seed = strtoul(argv[i] + strlen(seed_option), NULL, 0);
        } else {
            fprintf(stderr, "usage: %s [--seed=N] [--bench]\n", argv[0]);
            exit(EXIT_FAILURE);
        }
    }
    printf("checkasm: --seed=%lu\n", seed);
    fflush(stdout);
}

bool checkasm_is_bench(void)
{
    return is_bench;
}

test_random checkasm_random(uint32_t stream)
{
    return (test_random){(uint64_t)seed << 32 | stream};
}

static uint8_t *new_output(const checkasm_case *check)
{
    const size_t size = lm_align(GUARD_BYTES + check->output_size + GUARD_BYTES, 64);
    uint8_t *allocation = aligned_alloc(64, size);
    ck_assert_ptr_nonnull(allocation);
    memset(allocation, PATTERN, size);
    if (check->initial) {
        memcpy(allocation + GUARD_BYTES, check->initial, check->output_size);
    }
    return allocation + GUARD_BYTES;
}

static void release_output(const checkasm_case *check, uint8_t *output)
{
    bool intact = true;
    for (ptrdiff_t i = 0; i < GUARD_BYTES; i++) {
        intact = intact && output[-1 - i] == PATTERN && output[check->output_size + i] == PATTERN;
    }
    free(output - GUARD_BYTES);
    ck_assert_msg(intact, "%s, seed %lu: wrote outside the output", check->name, seed);
}

void checkasm_compare(const checkasm_case *check)
{
    uint8_t *expected = new_output(check);
    uint8_t *actual = new_output(check);
    const int expected_status = check->reference(check->input, expected);
    const int actual_status = check->variant(check->input, actual);
    size_t equal = 0;
    while (equal < check->output_size && expected[equal] == actual[equal]) {
        equal++;
    }
    release_output(check, expected);
    release_output(check, actual);
    ck_assert_msg(equal == check->output_size, "%s, seed %lu: byte %zu of %zu differs", check->name,
                  seed, equal, check->output_size);
    ck_assert_msg(actual_status == expected_status, "%s, seed %lu: status %d instead of %d",
                  check->name, seed, actual_status, expected_status);
}

static double time_calls(checkasm_function *function, const void *input, void *output, long calls)
{
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long i = 0; i < calls; i++) {
        function(input, output);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    const double total =
        1e9 * (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec);
    return total / (double)calls;
}

void checkasm_bench(const checkasm_case *check, double units, const char *unit)
{
    if (!is_bench) {
        return;
    }
    uint8_t *output = new_output(check);
    const double once = time_calls(check->reference, check->input, output, 1);
    const long calls = 1 + (long)(ROUND_NANOSECONDS / (once + 1));
    double reference = INFINITY;
    double variant = INFINITY;
    for (int round = 0; round < BENCH_ROUNDS; round++) {
        reference = fmin(reference, time_calls(check->reference, check->input, output, calls));
        variant = fmin(variant, time_calls(check->variant, check->input, output, calls));
    }
    release_output(check, output);
    printf("%-36s %10.3f ns a %s, reference %10.3f: %5.2f times as fast\n", check->name,
           variant / units, unit, reference / units, reference / variant);
    fflush(stdout);
}
