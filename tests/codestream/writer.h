/* Builds and edits streams byte by byte, for what OpenJPEG cannot write. */
#ifndef LM_TESTS_CODESTREAM_WRITER_H
#define LM_TESTS_CODESTREAM_WRITER_H

#include "tests/support/openjpeg.h"

/* All zero is empty. The owner frees `bytes`. */
typedef struct {
    uint8_t *bytes;
    size_t size;
} test_bytes;

/* Aborts if OpenJPEG refuses the options. */
test_bytes test_bytes_generate(const test_j2k_options *options);

/* Replaces `removed` bytes at `at` with others. */
void test_splice(test_bytes *out, size_t at, size_t removed, const void *bytes, size_t size);
void test_put(test_bytes *out, const void *bytes, size_t size);

/* Big-endian, in `size` bytes. */
void test_put_number(test_bytes *out, uint64_t value, uint32_t size);
void test_set_number(test_bytes *out, size_t at, uint64_t value, uint32_t size);

/* Pairs of hexadecimal digits; spaces are skipped. */
void test_splice_hex(test_bytes *out, size_t at, size_t removed, const char *hex);
void test_put_hex(test_bytes *out, const char *hex);

/* A packet header from its ones and zeros, with stuffing and padding; spaces are skipped. */
void test_put_bits(test_bytes *out, const char *bits);

void test_put_segment(test_bytes *out, uint32_t marker, const void *parameters, size_t size);
void test_put_box(test_bytes *out, const char *type, const test_bytes *contents);

/* Where a marker's two bytes next occur, or the size. */
size_t test_find_marker(const test_bytes *stream, size_t from, uint32_t marker);

/* The size of the marker segment at `at`, with its marker. */
size_t test_segment_size(const test_bytes *stream, size_t at);

/* A JP2 file whose header box holds an image header and then these boxes, given in hexadecimal. */
test_bytes test_wrap_in_boxes(const test_bytes *codestream, const char *header_boxes);

#endif
