/* A fuzz target is a folder beside this file. It defines what follows, and keeps inputs that found
 * a fault in inputs/. */
#ifndef LM_TESTS_FUZZ_TARGET_H
#define LM_TESTS_FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

/* target.c: libFuzzer's entry point. It aborts on a broken promise, and cannot use libcheck. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* seed.c: the folder's name, and the first inputs. A seed is malloc'd, and may use libcheck. */
extern const char test_fuzz_name[];
extern const uint32_t test_seed_count;
uint8_t *test_make_seed(uint32_t number, size_t *size);

#endif
