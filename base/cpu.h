/* Run-time choice between portable C and vector code. */
#ifndef LM_BASE_CPU_H
#define LM_BASE_CPU_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __x86_64__
#define LM_HAVE_AVX2 1
/* Marks a function that may only be called where lm_cpu_has_avx2() holds. */
#define LM_AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#else
#define LM_HAVE_AVX2 0
#endif

/* Whether the processor has AVX2 with BMI2, and vector code is allowed. */
bool lm_cpu_has_avx2(void);

/* Lets tests and benchmarks force the portable code. */
void lm_cpu_allow_vectors(bool allowed);

/* The cores that this process may run on, within its container's quota. */
uint32_t lm_cpu_count(void);

#endif
