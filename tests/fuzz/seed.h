/* The fuzzer's first inputs: small valid streams of every kind. */
#ifndef LM_TESTS_FUZZ_SEED_H
#define LM_TESTS_FUZZ_SEED_H

#include "tests/codestream/writer.h"

enum {
    TEST_SEED_COUNT = 240,
};

test_bytes test_make_seed(uint32_t number);

#endif
