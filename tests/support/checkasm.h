/* Compares a fast variant with its plain reference, and times both.
 *
 * A program calls checkasm_start from main. It accepts `--seed=N`, and `--bench` to print times.
 * A test makes its input from checkasm_random and hands each case to checkasm_compare. */
#ifndef LM_TESTS_SUPPORT_CHECKASM_H
#define LM_TESTS_SUPPORT_CHECKASM_H

#include "tests/support/support.h"

#include <stdbool.h>
#include <stddef.h>

/* Writes the result for `input` to `output`, and returns a status that is compared too. */
typedef int checkasm_function(const void *input, void *output);

typedef struct {
    const char *name;
    checkasm_function *reference, *variant;
    const void *input;
    size_t output_size;
    const void *initial; /* what the output holds beforehand, or NULL for a pattern */
} checkasm_case;

/* Reads the arguments and prints the seed. */
void checkasm_start(int argc, char **argv);

bool checkasm_is_bench(void);

/* A generator from the seed. Each `stream`, such as a loop test's index, gives other values. */
test_random checkasm_random(uint32_t stream);

/* Runs both functions on outputs that are aligned to 64 bytes and lie between guard bytes. Fails
 * the test if a guard changes, or if the statuses or any two bytes differ. */
void checkasm_compare(const checkasm_case *check);

/* With --bench, prints each function's best CPU time for one `unit`, of which the case holds
 * `units`. Otherwise does nothing. */
void checkasm_bench(const checkasm_case *check, double units, const char *unit);

#endif
