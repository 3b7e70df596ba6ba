#include "tiles/export/outputs.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

struct lm_output {
    lm_output *older;
    char *path;
    char *temporary; /* NULL where no such file exists */
    FILE *file;
};

bool lm_fail_write(lm_error *error)
{
    return lm_fail(error, LM_ERROR_IO, "cannot write the output: %s", strerror(errno));
}

static bool may_replace(const char *path, const char *source, lm_error *error)
{
    struct stat existing, original;
    if (stat(path, &existing) != 0) {
        return errno == ENOENT || lm_fail_write(error);
    }
    if (stat(source, &original) == 0 && existing.st_dev == original.st_dev &&
        existing.st_ino == original.st_ino) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "the output would overwrite the source");
    }
    if (!S_ISREG(existing.st_mode)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "the output exists and is not a plain file");
    }
    return access(path, W_OK) == 0 || lm_fail_write(error);
}

/* Beside the output, since a rename cannot cross file systems. */
static bool open_temporary(lm_output *output, lm_error *error)
{
    const char *path = output->path;
    unsigned long long tag;
    char *temporary;
    if (getentropy(&tag, sizeof tag) != 0 ||
        asprintf(&temporary, "%.*s.lamella-%016llx.part", (int)(basename(path) - path), path, tag) <
            0) {
        return lm_fail_write(error);
    }
    output->file = fopen(temporary, "w+bxe");
    if (!output->file) {
        lm_fail_write(error);
        free(temporary);
        return false;
    }
    output->temporary = temporary;
    /* A file that was private stays so when it is replaced. */
    struct stat existing;
    return stat(path, &existing) != 0 ||
           fchmod(fileno(output->file), existing.st_mode & ACCESSPERMS) == 0 ||
           lm_fail_write(error);
}

FILE *lm_outputs_add(lm_outputs *outputs, const char *path, lm_error *error)
{
    if (!may_replace(path, outputs->source, error)) {
        return NULL;
    }
    lm_output *output = calloc(1, sizeof *output);
    if (!output) {
        lm_fail_write(error);
        return NULL;
    }
    output->older = outputs->newest;
    outputs->newest = output;
    outputs->count++;
    output->path = strdup(path);
    return (output->path ? open_temporary(output, error) : lm_fail_memory(error)) ? output->file
                                                                                  : NULL;
}

bool lm_outputs_close(lm_outputs *outputs, lm_error *error)
{
    bool ok = true;
    for (lm_output *output = outputs->newest; output && output->file; output = output->older) {
        const bool failed = ferror(output->file);
        if (fclose(output->file) != 0 || failed) {
            ok = lm_fail_write(error);
        }
        output->file = NULL;
    }
    return ok;
}

bool lm_outputs_publish(lm_outputs *outputs, lm_error *error)
{
    for (lm_output *output = outputs->newest; output; output = output->older) {
        if (rename(output->temporary, output->path) != 0) {
            return lm_fail_write(error);
        }
        free(output->temporary);
        output->temporary = NULL;
    }
    return true;
}

void lm_outputs_free(lm_outputs *outputs)
{
    while (outputs->newest) {
        lm_output *output = outputs->newest;
        outputs->newest = output->older;
        if (output->file) {
            fclose(output->file);
        }
        if (output->temporary) {
            unlink(output->temporary);
        }
        free(output->temporary);
        free(output->path);
        free(output);
    }
}
