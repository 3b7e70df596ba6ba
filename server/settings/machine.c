#include "server/settings/machine.h"

#include "base/portable.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* A limit file holds a number of bytes, or "max". */
static uint64_t read_limit(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return UINT64_MAX;
    }
    char line[32];
    const uint64_t limit = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
    fclose(file);
    return limit ? limit : UINT64_MAX;
}

/* Walking up also finds a container's limit, whose own group is mounted as the root. */
static uint64_t lowest_limit(const char *mount, const char *tree, char *group, const char *name)
{
    uint64_t lowest = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s/%s", mount, tree, group, name) < (int)sizeof path) {
            const uint64_t limit = read_limit(path);
            lowest = LM_MIN(lowest, limit);
        }
    }
    return lowest;
}

/* A line is "hierarchy:controllers:group"; version 2 names no controllers (cgroups(7)). */
static uint64_t limit_of_line(char *line, const char *mount)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    char *group = strsep(&line, "\n");
    if (!group) {
        return UINT64_MAX;
    }
    if (!*controllers) {
        return lowest_limit(mount, "", group, "memory.max");
    }
    return strstr(controllers, "memory")
               ? lowest_limit(mount, "/memory", group, "memory.limit_in_bytes")
               : UINT64_MAX;
}

uint64_t lm_cgroup_memory_limit(const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    if (!file) {
        return UINT64_MAX;
    }
    uint64_t lowest = UINT64_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        const uint64_t limit = limit_of_line(line, mount);
        lowest = LM_MIN(lowest, limit);
    }
    fclose(file);
    return lowest;
}

uint64_t lm_usable_memory(void)
{
    const uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t cgroup = lm_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    struct rlimit data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    return LM_MIN(LM_MIN(physical, cgroup), LM_MIN(space.rlim_cur, data.rlim_cur));
}

lm_resident lm_resident_memory(void)
{
    lm_resident resident = {0};
    FILE *file = fopen("/proc/self/status", "re");
    if (!file) {
        return resident;
    }
    for (char line[256]; fgets(line, sizeof line, file);) {
        char *kibibytes = line;
        const char *name = strsep(&kibibytes, ":");
        if (kibibytes && strcmp(name, "VmRSS") == 0) {
            resident.now = strtoull(kibibytes, NULL, 10) << 10;
        } else if (kibibytes && strcmp(name, "VmHWM") == 0) {
            resident.peak = strtoull(kibibytes, NULL, 10) << 10;
        }
    }
    fclose(file);
    return resident;
}

uint32_t lm_raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    const rlim_t descriptors = setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : limit.rlim_max;
    return (uint32_t)LM_MIN(descriptors, INT_MAX);
}
