#include "tiles/format/members.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    SOURCE_BYTES = 128
};

/* With no source and no part, it is a directory or a file that was not there. */
struct lm_member {
    lm_member *next;
    lm_source *source;
    lm_image_file *part;
    bool is_directory;
    struct timespec modified;
    char id[];
};

void lm_image_add_identity(lm_image_file *file, const lm_identity *identity)
{
    lm_image *image = &file->image;
    image->serial = XXH3_64bits_withSeed(identity, sizeof *identity, image->serial);
    image->version =
        XXH3_64bits_withSeed(&identity->portable, sizeof identity->portable, image->version);
}

static lm_member *add_member(lm_image_file *file, const char *id, lm_error *error)
{
    const size_t id_size = strlen(id) + 1;
    lm_member *member = lm_image_keep(file, sizeof *member + id_size, error);
    if (member) {
        memcpy(member->id, id, id_size);
        member->next = file->members;
        file->members = member;
    }
    return member;
}

lm_source *lm_image_open_member(lm_image_file *file, const char *id, lm_error *error)
{
    lm_member *member = add_member(file, id, error);
    if (!member || !lm_image_charge(file, SOURCE_BYTES + strlen(id), error)) {
        return NULL;
    }
    member->source = lm_source_open(file->settings.sources, id, error);
    if (member->source) {
        lm_image_add_identity(file, lm_source_identity(member->source));
    }
    return member->source;
}

lm_image_file *lm_image_open_part(lm_image_file *file, const char *id,
                                  const lm_open_settings *settings, lm_error *error)
{
    lm_member *member = add_member(file, id, error);
    if (!member) {
        return NULL;
    }
    member->part = lm_image_open_as(id, id, NULL, settings, error);
    if (member->part) {
        const lm_image *part = &member->part->image;
        lm_image_add_identity(file, &(lm_identity){part->serial, .portable.size = part->version});
    }
    return member->part;
}

/* All zero if the directory cannot be reached. */
static struct timespec modification_time(const lm_folder *folder, const char *id)
{
    struct stat status = {0};
    const int directory = lm_folder_open_directory(folder, id, NULL);
    if (directory >= 0) {
        (void)fstat(directory, &status);
        close(directory);
    }
    return status.st_mtim;
}

bool lm_image_list_directory(lm_image_file *file, const char *id, lm_listing *ids, lm_error *error)
{
    lm_member *member = add_member(file, id, error);
    if (!member) {
        return false;
    }
    member->is_directory = true;
    member->modified = modification_time(file->settings.folder, id);
    return lm_list_directory(file->settings.folder, id, ids, error);
}

static bool append_id(lm_listing *ids, const char *directory, const char *name)
{
    if (ids->count % 256 == 0) {
        char **grown = reallocarray(ids->ids, ids->count + 256, sizeof *grown);
        if (!grown) {
            return false;
        }
        ids->ids = grown;
    }
    if (asprintf(&ids->ids[ids->count], "%s%s%s", directory, directory[0] ? "/" : "", name) < 0) {
        return false;
    }
    ids->count++;
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool collect_ids(DIR *stream, const char *id, lm_listing *ids, lm_error *error)
{
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(stream);
        if (!found) {
            return errno == 0 || lm_fail_system(error, errno);
        }
        if (found->d_name[0] != '.' && !append_id(ids, id, found->d_name)) {
            return lm_fail_memory(error);
        }
    }
}

bool lm_list_directory(const lm_folder *folder, const char *id, lm_listing *ids, lm_error *error)
{
    *ids = (lm_listing){0};
    const int directory = lm_folder_open_directory(folder, id, error);
    if (directory < 0) {
        return false;
    }
    DIR *stream = fdopendir(directory);
    if (!stream) {
        close(directory);
        return lm_fail_memory(error);
    }
    const bool ok = collect_ids(stream, id, ids, error);
    closedir(stream);
    if (!ok) {
        lm_listing_free(ids);
    } else if (ids->count > 0) {
        qsort(ids->ids, ids->count, sizeof *ids->ids, compare_ids);
    }
    return ok;
}

static bool is_absent(const lm_folder *folder, const char *id)
{
    struct stat status;
    const int file = lm_folder_open_file(folder, id, &status, NULL);
    if (file >= 0) {
        close(file);
    }
    return file < 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): a part is a plain file */
static bool is_unchanged(const lm_folder *folder, const lm_member *member)
{
    if (member->is_directory) {
        const struct timespec now = modification_time(folder, member->id);
        return now.tv_sec == member->modified.tv_sec && now.tv_nsec == member->modified.tv_nsec;
    }
    if (member->part) {
        return lm_image_is_current(member->part);
    }
    return member->source ? lm_source_is_current(member->source) : is_absent(folder, member->id);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
bool lm_image_is_current(const lm_image_file *file)
{
    bool current = lm_source_is_current(file->source);
    for (const lm_member *member = file->members; member && current; member = member->next) {
        current = is_unchanged(file->settings.folder, member);
    }
    return current;
}

void lm_image_close_members(lm_image_file *file)
{
    for (const lm_member *member = file->members; member; member = member->next) {
        if (member->source) {
            lm_source_close(member->source);
        }
        if (member->part) {
            lm_image_release(&member->part->image);
        }
    }
}
