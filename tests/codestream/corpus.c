/* Conformance streams against their reference images, and real files against OpenJPEG. */
#include "tests/codestream/compare.h"

#include <stdio.h>
#include <stdlib.h>

/* A PGX file of the big-endian kind that T.803 has: "PG ML [sign] bits width height". */
static test_component read_pgx(const char *path)
{
    size_t size;
    uint8_t *bytes = test_read_file(path, &size);
    uint8_t *data = memchr(bytes, '\n', size);
    ck_assert(data && memcmp(bytes, "PG ML", 5) == 0);
    *data++ = 0;
    char *next = (char *)bytes + 5;
    test_component plane = {.is_signed = strchr(next, '-')};
    plane.precision = (uint32_t)strtoul(next + strspn(next, " +-"), &next, 10);
    plane.width = (uint32_t)strtoul(next, &next, 10);
    plane.height = (uint32_t)strtoul(next, &next, 10);
    const size_t count = (size_t)plane.width * plane.height;
    const bool wide = plane.precision > 8;
    const int32_t sign = plane.is_signed ? 0x80 << 8 * wide : 0;
    ck_assert_uint_eq(size - (size_t)(data - bytes), count << wide);
    plane.samples = malloc(count * sizeof(int32_t));
    ck_assert_ptr_nonnull(plane.samples);
    for (size_t i = 0; i < count; i++) {
        plane.samples[i] = ((wide ? data[2 * i] << 8 | data[2 * i + 1] : data[i]) ^ sign) - sign;
    }
    free(bytes);
    return plane;
}

static const char *suite_path(const char *name)
{
    char path[100];
    snprintf(path, sizeof path, "j2k/%s", name);
    return test_corpus_path(path);
}

/* A line of limits.tsv: stream, component, reference, peak, mse. */
static void check_limits(char *line)
{
    const char *name = strsep(&line, "\t");
    const uint32_t component = (uint32_t)strtoul(strsep(&line, "\t"), NULL, 10);
    const test_component reference = read_pgx(suite_path(strsep(&line, "\t")));
    const double peak = strtod(line, &line);
    const double mse = strtod(line, NULL);
    size_t size;
    uint8_t *bytes = test_read_file(suite_path(name), &size);
    test_stream stream;
    test_must_open(&stream, bytes, size, name);
    const test_difference found = test_compare_component(&stream, component, 0, &reference, name);
    ck_assert_msg(found.peak <= peak && found.mse <= mse, "%s, component %u: peak %g, MSE %g", name,
                  component, found.peak, found.mse);
    test_random random = {size};
    for (uint32_t r = 0; component == 0 && r <= stream.info->reductions; r++) {
        test_expect_consistency(&stream, r, &random, name);
    }
    test_stream_close(&stream);
    free(reference.samples);
    free(bytes);
}

START_TEST(conformance_streams_are_within_their_limits)
{
    FILE *limits = fopen(suite_path("limits.tsv"), "r");
    ck_assert_ptr_nonnull(limits);
    char line[200];
    int checked = 0;
    while (fgets(line, sizeof line, limits)) {
        if (strstr(line, ".pgx\t")) {
            check_limits(line);
            checked++;
        }
    }
    fclose(limits);
    ck_assert_int_gt(checked, 0);
}
END_TEST

static const char *const without_reference[] = {
    "j2k/a1_mono.j2c",
    "j2k/c1_mono.j2c",
    "j2k/simple_dec_irv97_64x64_16bit.jph",
    "j2k/simple_dec_irv97_64x64_gray_tiles.jph",
    "j2k/simple_dec_irv97_64x64_yuv.jph",
    "geo/imageio-ext_bogota.jp2",
    "geo/sentinel2_T29UNU_20221005T115411_AOT_60m.jp2",
    "geo/sentinelhub-py_img-15bit.jp2",
};

START_TEST(other_files_match_openjpeg)
{
    const char *name = without_reference[_i];
    size_t size;
    uint8_t *bytes = test_read_file(test_corpus_path(name), &size);
    test_stream stream;
    test_must_open(&stream, bytes, size, name);
    test_random random = {size};
    for (uint32_t r = 0; r <= stream.info->reductions; r++) {
        test_expect_openjpeg(&stream, r, stream.info->reversible ? 0 : 2, name);
        test_expect_consistency(&stream, r, &random, name);
    }
    test_stream_close(&stream);
    free(bytes);
}
END_TEST

int main(void)
{
    test_need_corpus();
    Suite *suite = suite_create("codestream corpus");
    TCase *cases = tcase_create("corpus");
    tcase_set_timeout(cases, 300);
    tcase_add_test(cases, conformance_streams_are_within_their_limits);
    tcase_add_loop_test(cases, other_files_match_openjpeg, 0, LM_COUNT(without_reference));
    suite_add_tcase(suite, cases);
    return test_run(suite);
}
