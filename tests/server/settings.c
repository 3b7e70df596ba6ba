#include "server/settings/machine.h"
#include "server/settings/values.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)

static const struct {
    const char *text;
    uint64_t bytes;
} good_sizes[] = {
    {"512M", 512 * MIB},      {"512m", 512 * MIB},       {"512MB", 512 * MIB},
    {" 512 MiB ", 512 * MIB}, {"2G", 2048 * MIB},        {"2gb", 2048 * MIB},
    {"1.5G", 1536 * MIB},     {"1,5G", 1536 * MIB},      {"0,125G", 128 * MIB},
    {".5G", 512 * MIB},       {"4096k", 4 * MIB},        {"1T", MIB *MIB},
    {"134217728", 128 * MIB}, {"134217728B", 128 * MIB},
};

START_TEST(sizes_read_as_people_write_them)
{
    size_t bytes;
    ck_assert(lm_parse_size(good_sizes[_i].text, &bytes, NULL));
    ck_assert_uint_eq(bytes, good_sizes[_i].bytes);
}
END_TEST

static const struct {
    const char *text, *cause;
} bad_sizes[] = {
    {"", "not a size"},       {"G", "not a size"},     {"-1G", "not a size"},
    {"2X", "not a size"},     {"1e9", "not a size"},   {"2G4", "not a size"},
    {"1.2.3G", "not a size"}, {"1,024M", "thousands"}, {"1.024M", "thousands"},
    {"512", "too small"},     {"0G", "too small"},     {"99999999999T", "too large"},
};

START_TEST(a_bad_size_names_its_cause)
{
    size_t bytes;
    lm_error error;
    ck_assert(!lm_parse_size(bad_sizes[_i].text, &bytes, &error));
    ck_assert_msg(strstr(error.message, bad_sizes[_i].cause), "%s", error.message);
}
END_TEST

static const struct {
    const char *text, *host; /* NULL where it is refused */
    uint32_t port;
} addresses[] = {
    {"127.0.0.1:80", "127.0.0.1", 80}, {"[::1]:0", "::1", 0},   {"9000", "127.0.0.1", 9000},
    {":9000", "127.0.0.1", 9000},      {"localhost", NULL, 0},  {"::1", NULL, 0},
    {"localhost:65536", NULL, 0},      {"localhost:", NULL, 0}, {"http://localhost:80", NULL, 0},
};

START_TEST(addresses_need_a_port_and_default_to_loopback)
{
    lm_address address;
    const bool accepted = lm_parse_address(addresses[_i].text, &address, NULL);
    ck_assert_int_eq(accepted, addresses[_i].host != NULL);
    if (accepted) {
        ck_assert_str_eq(address.host, addresses[_i].host);
        ck_assert_uint_eq(address.port, addresses[_i].port);
    }
}
END_TEST

/* The files lie in a tree that has the folders a, a/b, memory and memory/a. */
static const struct {
    const char *membership, *files[2][2];
    uint64_t limit;
} cgroups[] = {
    {"0::/a/b\n", {{"a/b/memory.max", "max\n"}, {"a/memory.max", "3000\n"}}, 3000},
    {"0::/a/b\n", {{"a/b/memory.max", "2000\n"}, {"a/memory.max", "3000\n"}}, 2000},
    {"0::/\n", {{"memory.max", "1000\n"}, {"a/memory.max", "5\n"}}, 1000},
    {"0::/a\n", {{"a/memory.max", "max\n"}, {"a/b/memory.max", "5\n"}}, UINT64_MAX},
    {"5:cpu,cpuacct:/b\n4:memory:/a\n0::/\n",
     {{"memory/a/memory.limit_in_bytes", "4000\n"},
      {"memory/memory.limit_in_bytes", "9223372036854771712\n"}},
     4000},
    {"4:memory:/docker/0123\n",
     {{"memory/memory.limit_in_bytes", "6000\n"}, {"memory/a/memory.limit_in_bytes", "5\n"}},
     6000},
};

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(the_lowest_cgroup_limit_counts)
{
    static const char *const folders[] = {"a", "a/b", "memory", "memory/a"};
    char root[] = "/tmp/lamella-cgroup-XXXXXX";
    ck_assert(mkdtemp(root) && chdir(root) == 0);
    for (size_t i = 0; i < LM_COUNT(folders); i++) {
        ck_assert_int_eq(mkdir(folders[i], 0700), 0);
    }
    write_text("membership", cgroups[_i].membership);
    write_text(cgroups[_i].files[0][0], cgroups[_i].files[0][1]);
    write_text(cgroups[_i].files[1][0], cgroups[_i].files[1][1]);

    const uint64_t limit = lm_cgroup_memory_limit("membership", root);

    unlink("membership");
    unlink(cgroups[_i].files[0][0]);
    unlink(cgroups[_i].files[1][0]);
    for (size_t i = LM_COUNT(folders); i-- > 0;) {
        rmdir(folders[i]);
    }
    rmdir(root);
    ck_assert_uint_eq(limit, cgroups[_i].limit);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("settings");
    TCase *cases = tcase_create("values");
    tcase_add_loop_test(cases, sizes_read_as_people_write_them, 0, LM_COUNT(good_sizes));
    tcase_add_loop_test(cases, a_bad_size_names_its_cause, 0, LM_COUNT(bad_sizes));
    tcase_add_loop_test(cases, addresses_need_a_port_and_default_to_loopback, 0,
                        LM_COUNT(addresses));
    tcase_add_loop_test(cases, the_lowest_cgroup_limit_counts, 0, LM_COUNT(cgroups));
    suite_add_tcase(suite, cases);
    return test_run(suite);
}
