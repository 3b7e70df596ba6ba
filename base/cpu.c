#include "base/cpu.h"

#include <sched.h>
#include <stdatomic.h>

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

uint32_t lm_cpu_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (uint32_t)CPU_COUNT(&cores) : 1;
}
