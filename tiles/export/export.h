/* Writes an image's stored pixels to files, in memory that does not grow with the image. */
#ifndef LM_TILES_EXPORT_EXPORT_H
#define LM_TILES_EXPORT_EXPORT_H

#include "tiles/engine/engine.h"

typedef struct {
    const char *source; /* the image's file, which is never overwritten */
    const char *target; /* its extension chooses the format */
    uint32_t level;
    uint32_t x, y, width, height; /* in the level's pixels; a width of 0 means all of it */
    /* Told the share that is done, from 0 to 1. It returns false to cancel. */
    bool (*progress)(void *context, double share);
    void *context;
} lm_export_job;

/* Whether the target's extension names a format. */
bool lm_export_check_target(const char *target, lm_error *error);

/* The files take their names only once all are complete, so a failure changes none. */
bool lm_export(lm_engine *engine, const lm_image *image, const lm_export_job *job, lm_error *error);

#endif
