/* Our pixels beside a reference's. */
#ifndef LM_TESTS_CODESTREAM_COMPARE_H
#define LM_TESTS_CODESTREAM_COMPARE_H

#include "tests/codestream/decode.h"
#include "tests/support/openjpeg.h"

typedef struct {
    double peak, mse;
} test_difference;

/* These fail the test, naming `what`, unless they succeed. */
void test_must_open(test_stream *stream, const uint8_t *bytes, size_t size, const char *what);
test_picture test_must_decode(test_stream *stream, const lm_j2k_window *window, const char *what);

/* Decodes one component. The sizes must agree. */
test_difference test_compare_component(test_stream *stream, uint32_t component, uint32_t reduction,
                                       const test_component *reference, const char *what);

/* Every component is within `tolerance` of what OpenJPEG decodes. */
void test_expect_openjpeg(test_stream *stream, uint32_t reduction, double tolerance,
                          const char *what);

/* Random windows equal those crops of the whole, and planning from memory gives that whole. */
void test_expect_consistency(test_stream *stream, uint32_t reduction, test_random *random,
                             const char *what);

#endif
