#include "tiles/format/dicom/survey.h"

#include "base/clock.h"
#include "tiles/format/dicom/instance.h"
#include "tiles/format/members.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    SLOTS = 64,
    /* A survey is trusted for this many times as long as it took, so that a large directory that
     * keeps changing is not read without pause. */
    PATIENCE = 10,
    /* A copy that has rested this long is not waited for. */
    COPY_SECONDS = 3600,
    MAX_WATCHED = 32,
    NAME_OVERHEAD = 32,
};

typedef struct {
    uint64_t stamp; /* of the version that was read; 0 before that */
    uint64_t series;
    bool is_level, is_first;
    bool unfinished; /* it may yet become a DICOM file */
} finding;

typedef struct {
    pthread_mutex_t lock;
    uint64_t name; /* the hash of the directory's id */
    struct timespec modified;
    double begun, spent;
    lm_listing ids;
    finding *findings; /* for each id; NULL while the slot is empty */
    size_t done;       /* the ids that were looked at since the directory was read */
    uint64_t *seen;    /* their series with a level, as an open hash set of twice the ids and one */
    size_t charged;
} survey;

struct lm_dicom_surveys {
    lm_budget *budget;
    survey slots[SLOTS];
};

typedef struct {
    const lm_open_settings *settings;
    survey *slot;
    char id[PATH_MAX];
    int directory;
    double start;
} visit;

lm_dicom_surveys *lm_dicom_surveys_create(lm_budget *budget)
{
    lm_dicom_surveys *surveys = calloc(1, sizeof *surveys);
    for (size_t i = 0; surveys && i < SLOTS; i++) {
        surveys->budget = budget;
        pthread_mutex_init(&surveys->slots[i].lock, NULL);
    }
    return surveys;
}

static void forget(lm_budget *budget, survey *slot)
{
    lm_listing_free(&slot->ids);
    free(slot->findings);
    lm_budget_release(budget, slot->charged);
    slot->findings = NULL;
    slot->charged = 0;
}

bool lm_dicom_surveys_shrink(lm_dicom_surveys *surveys)
{
    bool shrunk = false;
    for (survey *slot = surveys->slots; !shrunk && slot < surveys->slots + SLOTS; slot++) {
        if (pthread_mutex_trylock(&slot->lock) == 0) {
            shrunk = slot->findings != NULL;
            forget(surveys->budget, slot);
            pthread_mutex_unlock(&slot->lock);
        }
    }
    return shrunk;
}

void lm_dicom_surveys_destroy(lm_dicom_surveys *surveys)
{
    for (size_t i = 0; surveys && i < SLOTS; i++) {
        forget(surveys->budget, &surveys->slots[i]);
        pthread_mutex_destroy(&surveys->slots[i].lock);
    }
    free(surveys);
}

static void carry_over(const survey *old, const lm_listing *ids, finding *findings)
{
    for (size_t i = 0, j = 0; i < old->ids.count && j < ids->count;) {
        const int order = strcmp(old->ids.ids[i], ids->ids[j]);
        if (order == 0) {
            findings[j] = old->findings[i];
        }
        i += order <= 0;
        j += order >= 0;
    }
}

static bool read_directory(const visit *here, lm_error *error)
{
    survey *slot = here->slot;
    lm_budget *budget = here->settings->budget;
    lm_listing ids;
    if (!lm_list_directory(here->settings->folder, here->id, &ids, error)) {
        return false;
    }
    const size_t table_size = ids.count * sizeof(finding) + (2 * ids.count + 1) * sizeof(uint64_t);
    size_t size = table_size;
    for (size_t i = 0; i < ids.count; i++) {
        size += strlen(ids.ids[i]) + NAME_OVERHEAD;
    }
    finding *findings = calloc(1, table_size);
    if (findings) {
        carry_over(slot, &ids, findings);
    }
    forget(budget, slot);
    if (!findings || !lm_budget_reserve(budget, size)) {
        free(findings);
        lm_listing_free(&ids);
        return lm_fail(error, LM_ERROR_BUSY, "the memory budget has no room to read the folder");
    }
    slot->ids = ids;
    slot->findings = findings;
    slot->seen = (uint64_t *)(findings + ids.count);
    slot->charged = size;
    slot->done = 0;
    return true;
}

/* Call `end_visit` after a failure too. With `exact`, any change of the directory counts. */
static bool begin_visit(visit *here, const char *file_id, bool exact, lm_error *error)
{
    lm_directory_of(file_id, here->id);
    const uint64_t name = XXH3_64bits(here->id, strlen(here->id));
    survey *slot = here->slot = &here->settings->surveys->slots[name % SLOTS];
    pthread_mutex_lock(&slot->lock);
    here->start = lm_now();
    here->directory = lm_folder_follow_directory(here->settings->folder, here->id, error);
    struct stat status;
    if (here->directory < 0 || fstat(here->directory, &status) != 0) {
        return here->directory >= 0 && lm_fail_system(error, errno);
    }
    const bool changed = memcmp(&status.st_mtim, &slot->modified, sizeof slot->modified) != 0;
    const double age = here->start - slot->begun;
    const bool due = age > PATIENCE * slot->spent;
    if (slot->findings && slot->name == name && (changed ? !exact && !due : !due || age < 1)) {
        return true;
    }
    slot->name = name;
    slot->modified = status.st_mtim;
    slot->begun = here->start;
    slot->spent = 0;
    const bool ok = read_directory(here, error);
    slot->name = ok ? name : 0;
    return ok;
}

static void end_visit(const visit *here)
{
    if (here->directory >= 0) {
        close(here->directory);
    }
    here->slot->spent += lm_now() - here->start;
    pthread_mutex_unlock(&here->slot->lock);
}

static bool read_descriptor(void *context, uint64_t offset, void *buffer, size_t size,
                            lm_error *error)
{
    return pread(*(const int *)context, buffer, size, (off_t)offset) == (ssize_t)size ||
           lm_fail_system(error, EIO);
}

/* Some programs give a copy its full size at once, as zeros. */
static void read_front(int file, const struct stat *status, finding *found)
{
    static const uint8_t zeros[LM_HEAD_SIZE];
    uint8_t head[LM_HEAD_SIZE];
    const bool whole = pread(file, head, sizeof head, 0) == sizeof head;
    const lm_reader reader = {read_descriptor, &file, (uint64_t)status->st_size};
    lm_dicom_summary summary;
    lm_error cause;
    if (!whole || !lm_dicom_recognise(head, sizeof head)) {
        found->unfinished = !whole || memcmp(head, zeros, sizeof head) == 0;
    } else if (lm_dicom_summarise(&reader, &summary, &cause)) {
        found->series = summary.series;
        found->is_level = summary.role == LM_DICOM_VOLUME;
        found->unfinished = !summary.series;
    } else {
        found->unfinished = cause.code != LM_ERROR_UNSUPPORTED;
    }
    found->unfinished &= time(NULL) - status->st_ctime < COPY_SECONDS;
}

static uint64_t stamp_of(const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size, status->st_ctim.tv_sec,
                             status->st_ctim.tv_nsec};
    return XXH3_64bits(facts, sizeof facts) | 1;
}

/* What cannot be read is in no series, unless the fault is ours. */
static bool examine(const visit *here, size_t index, lm_error *error)
{
    const char *id = here->slot->ids.ids[index];
    const char *name = basename(id);
    finding *found = &here->slot->findings[index];
    struct stat status = {0};
    (void)fstatat(here->directory, name, &status, AT_SYMLINK_NOFOLLOW);
    const bool regular = S_ISREG(status.st_mode);
    if (regular && found->stamp == stamp_of(&status) && !found->unfinished) {
        return true;
    }
    *found = (finding){0};
    lm_error cause = {0};
    int file = -1;
    if (S_ISLNK(status.st_mode)) {
        file = lm_folder_open_file(here->settings->folder, id, &status, &cause);
    } else if (regular && (file = lm_folder_open_entry(here->directory, name)) < 0) {
        lm_fail_system(&cause, errno);
    }
    if (file >= 0) {
        found->stamp = stamp_of(&status);
        read_front(file, &status, found);
        close(file);
    }
    return cause.code != LM_ERROR_BUSY || lm_fail(error, cause.code, "%s", cause.message);
}

static bool see_first_time(survey *slot, uint64_t series)
{
    const size_t size = 2 * slot->ids.count + 1;
    size_t place = series % size;
    while (slot->seen[place] && slot->seen[place] != series) {
        place = (place + 1) % size;
    }
    const bool first = !slot->seen[place];
    slot->seen[place] = series;
    return first;
}

/* An entry that is unfinished is looked at again, since finishing changes no directory. */
static bool examine_up_to(const visit *here, size_t first, size_t end, lm_error *error)
{
    survey *slot = here->slot;
    for (size_t i = LM_MIN(first, slot->done); i < end; i++) {
        finding *found = &slot->findings[i];
        if (i < slot->done && !found->unfinished) {
            continue;
        }
        if (!examine(here, i, error)) {
            return false;
        }
        found->is_first = found->is_level && see_first_time(slot, found->series);
        slot->done = LM_MAX(slot->done, i + 1);
    }
    return true;
}

static int compare_id(const void *id, const void *entry)
{
    return strcmp(id, *(char *const *)entry);
}

/* A file that cannot be placed is listed rather than lost. */
bool lm_dicom_is_listed(const lm_open_settings *settings, const char *id, void **memo)
{
    (void)memo;
    bool listed = true;
    char **entry = NULL;
    for (int exact = 0; exact < 2 && !entry; exact++) {
        visit here = {.settings = settings};
        if (begin_visit(&here, id, exact, NULL) && here.slot->ids.count > 0) {
            const lm_listing *ids = &here.slot->ids;
            entry = bsearch(id, ids->ids, ids->count, sizeof *ids->ids, compare_id);
        }
        if (entry) {
            const size_t index = (size_t)(entry - here.slot->ids.ids);
            listed = !examine_up_to(&here, index, index + 1, NULL) ||
                     here.slot->findings[index].is_first;
        }
        end_visit(&here);
    }
    return listed;
}

static bool collect_series(const visit *here, uint64_t series, lm_listing *ids,
                           lm_listing *unfinished)
{
    const survey *slot = here->slot;
    bool ok = true;
    for (size_t i = 0; ok && i < slot->ids.count; i++) {
        if (slot->findings[i].series == series) {
            ok = lm_listing_append(ids, slot->ids.ids[i]);
        } else if (slot->findings[i].unfinished && unfinished->count < MAX_WATCHED) {
            ok = lm_listing_append(unfinished, slot->ids.ids[i]);
        }
    }
    return ok;
}

/* What is watched must be watched before it is read, or a change in between would go unseen. So the
 * survey is asked twice where there are unfinished files. */
bool lm_dicom_find_series(lm_image_file *file, uint64_t series, lm_listing *ids, lm_error *error)
{
    *ids = (lm_listing){0};
    const char *id = lm_source_id(file->source);
    char directory[PATH_MAX];
    lm_directory_of(id, directory);
    bool ok = lm_image_watch_directory(file, directory, error);
    for (bool again = true, watching = false; ok && again; watching = true) {
        visit here = {.settings = &file->settings};
        lm_listing unfinished = {0};
        lm_listing_free(ids);
        ok = begin_visit(&here, id, true, error) &&
             examine_up_to(&here, 0, here.slot->ids.count, error) &&
             (collect_series(&here, series, ids, &unfinished) || lm_fail_memory(error));
        end_visit(&here);
        again = !watching && unfinished.count > 0;
        for (size_t i = 0; ok && again && i < unfinished.count; i++) {
            ok = lm_image_watch_file(file, unfinished.ids[i], error);
        }
        lm_listing_free(&unfinished);
    }
    if (!ok) {
        lm_listing_free(ids);
    }
    return ok;
}
