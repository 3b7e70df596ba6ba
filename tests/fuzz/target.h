#ifndef LM_TESTS_FUZZ_TARGET_H
#define LM_TESTS_FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

/* libFuzzer's entry point: from any bytes to pixels. Aborts on a broken plan, on an unpaid budget,
 * on a failure with no cause, and where two ways to the same pixels disagree. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
