/* Values as people type them. An error says what was expected; the caller names the setting. */
#ifndef LM_SERVER_SETTINGS_VALUES_H
#define LM_SERVER_SETTINGS_VALUES_H

#include "base/error.h"

typedef struct {
    char host[256];
    uint32_t port;
} lm_address;

typedef struct {
    uint32_t x, y, width, height;
} lm_region;

bool lm_parse_number(const char *text, uint32_t low, uint32_t high, uint32_t *number,
                     lm_error *error);

/* The index of `text` among `choices`, which end with NULL, in any letter case. */
bool lm_parse_choice(const char *text, const char *const *choices, uint32_t *index,
                     lm_error *error);

/* 512M, 2g, 1.5 GiB, 1,5G or plain bytes. Units are powers of 1024. */
bool lm_parse_size(const char *text, size_t *bytes, lm_error *error);

/* HOST:PORT or [IPV6]:PORT. A port alone is on 127.0.0.1. */
bool lm_parse_address(const char *text, lm_address *address, lm_error *error);

/* X,Y,W,H */
bool lm_parse_region(const char *text, lm_region *region, lm_error *error);

#endif
