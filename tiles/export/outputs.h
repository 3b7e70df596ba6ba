/* Files that are written under temporary names and take their own together. */
#ifndef LM_TILES_EXPORT_OUTPUTS_H
#define LM_TILES_EXPORT_OUTPUTS_H

#include "base/error.h"

#include <stdio.h>

typedef struct lm_output lm_output;

/* It starts zeroed but for `source`. */
typedef struct {
    const char *source; /* a file that no output may replace */
    lm_output *newest;
    uint32_t count;
} lm_outputs;

/* A new file for reading and writing. It stays open until lm_outputs_close. */
FILE *lm_outputs_add(lm_outputs *outputs, const char *path, lm_error *error);

/* Closes the files that are open, and fails if any of their data did not arrive. */
bool lm_outputs_close(lm_outputs *outputs, lm_error *error);

/* Gives the closed files their names. */
bool lm_outputs_publish(lm_outputs *outputs, lm_error *error);

/* Also removes the files that were not published. */
void lm_outputs_free(lm_outputs *outputs);

/* Fails with errno's words, after a write. */
bool lm_fail_write(lm_error *error);

#endif
