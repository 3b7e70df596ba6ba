/* What this process may use, from which the defaults follow. */
#ifndef LM_SERVER_SETTINGS_MACHINE_H
#define LM_SERVER_SETTINGS_MACHINE_H

#include <stdint.h>

/* The lowest memory limit on the control groups that the file `membership` lists and on their
 * ancestors, in the v1 or v2 tree at `mount`. UINT64_MAX where there is none. */
uint64_t lm_cgroup_memory_limit(const char *membership, const char *mount);

/* The least of the machine's memory, the cgroup's limit and the process's resource limits. */
uint64_t lm_usable_memory(void);

typedef struct {
    uint64_t now, peak;
} lm_resident;

/* In bytes; 0 without /proc. getrusage's peak would include what ran before the exec. */
lm_resident lm_resident_memory(void);

/* Raises the limit on open descriptors as far as it goes, and returns it. */
uint32_t lm_raise_descriptor_limit(void);

#endif
