/* Everything that the command line and the configuration file can say. */
#ifndef LM_SERVER_SETTINGS_SETTINGS_H
#define LM_SERVER_SETTINGS_SETTINGS_H

#include "server/settings/values.h"

#include <jansson.h>

/* Where an option may be given. */
enum {
    LM_IN_SERVE = 1,
    LM_IN_INFO = 2,
    LM_IN_DECODE = 4,
    LM_IN_BENCH = 8,
    LM_IN_FILE = 16,
};

/* A size or count that is 0 was not given, and its user chooses. */
typedef struct {
    char *path;
    const char *output;
    char *config;
    lm_address listen;
    bool public, read_ahead, log_requests, json;
    uint32_t backend; /* lm_backend */
    size_t memory, gpu_memory;
    uint32_t threads, http_threads, open_files, connections, idle_seconds;
    json_t *allowed_hosts, *cors_origins; /* arrays of strings, or NULL */
    json_t *colour_overrides;             /* an object from ids to lm_ycc_rule, or NULL */
    uint32_t level, batch, lanes, seconds;
    lm_region region;
} lm_settings;

typedef struct lm_option lm_option;

struct lm_option {
    const char *flag;     /* or NULL */
    const char *key;      /* in the configuration file, or NULL */
    const char *argument; /* NULL for a switch */
    const char *help;
    unsigned places;
    /* Checks a value, which from a flag is a string, and stores it in the option's field. */
    bool (*store)(const lm_option *option, json_t *value, void *field, lm_error *error);
    size_t offset;
    uint32_t low, high;
};

extern const lm_option lm_options[];
extern const size_t lm_option_count;

void lm_settings_init(lm_settings *settings);
void lm_settings_free(lm_settings *settings);

bool lm_settings_set(lm_settings *settings, const lm_option *option, json_t *value,
                     lm_error *error);

/* Applies a configuration file. */
bool lm_settings_load(lm_settings *settings, const char *path, lm_error *error);

#endif
