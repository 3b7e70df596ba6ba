/* The viewer's files, which the build embeds in the program. */
#ifndef LM_SERVER_VIEWER_FILES_H
#define LM_SERVER_VIEWER_FILES_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name, *type;
    uint64_t hash;
    size_t size;
    const char *bytes;
} lm_viewer_file;

/* Ends with one that has no name. */
extern const lm_viewer_file lm_viewer_files[];

#endif
