#include "base/cpu.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool vectors_allowed = true;

bool lm_cpu_has_avx2(void)
{
#if LM_HAVE_AVX2
    return atomic_load_explicit(&vectors_allowed, memory_order_relaxed) &&
           __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

void lm_cpu_allow_vectors(bool allowed)
{
    atomic_store(&vectors_allowed, allowed);
}

/* A container's CPU limit, rounded up, or 0 for none. The file reads "QUOTA PERIOD" or "max
 * PERIOD". */
static unsigned long quota_in_cores(void)
{
    char line[64] = "";
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) {
        return 0;
    }
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    const unsigned long quota = rest ? strtoul(line, &rest, 10) : 0;
    const unsigned long period = quota > 0 ? strtoul(rest, NULL, 10) : 0;
    return period > 0 ? (quota + period - 1) / period : 0;
}

uint32_t lm_cpu_count(void)
{
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    const unsigned long quota = quota_in_cores();
    return (uint32_t)(quota > 0 && quota < (unsigned long)cores ? quota : (unsigned long)cores);
}
