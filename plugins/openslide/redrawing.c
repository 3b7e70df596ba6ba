#include "plugins/openslide/redrawing.h"

#include <stdlib.h>

lm_redrawing lm_redrawing_open(const lm_openslide *real, const char *path,
                               const struct stat *version)
{
    char *absolute = real ? realpath(path, NULL) : NULL;
    return (lm_redrawing){real, absolute ? real->open(absolute) : NULL, absolute, *version};
}

void lm_redrawing_close(const lm_redrawing *redrawing)
{
    if (redrawing->handle) {
        redrawing->real->close(redrawing->handle);
    }
    free(redrawing->path);
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool lm_redrawing_is_current(const lm_redrawing *redrawing)
{
    const struct stat *then = &redrawing->version;
    struct stat now;
    return stat(redrawing->path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           is_same_time(now.st_mtim, then->st_mtim) && is_same_time(now.st_ctim, then->st_ctim);
}
