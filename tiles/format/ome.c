/* OME-TIFF: the description says which directories are the planes and channels of an image. Their
 * SubIFDs are its levels. */
#include "tiles/format/members.h"
#include "tiles/format/tiff/ome_xml.h"
#include "tiles/format/tiff/pyramid.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiff.h>

enum {
    MAX_FILES = 256
};

typedef struct {
    const char *name;
    lm_tiff tiff;
} sibling;

typedef struct {
    lm_image_file *file;
    lm_ome ome;
    const lm_ome_image *image;
    lm_tiff_choice choice;
    uint32_t sizes[LM_OME_AXES]; /* in directories */
    sibling *siblings;
    size_t sibling_count;
} opening;

static bool is_own_name(const opening *job, const char *name)
{
    return !name || strcmp(name, basename(job->file->image.id)) == 0;
}

static const lm_tiff *open_sibling(opening *job, const char *name, lm_error *error)
{
    if (job->sibling_count == MAX_FILES) {
        lm_error_set(error, LM_ERROR_LIMIT, "the image exceeds the limit of %d files", MAX_FILES);
        return NULL;
    }
    const char *own = job->file->image.id;
    char id[2 * PATH_MAX];
    lm_error cause;
    snprintf(id, sizeof id, "%.*s%s", (int)(basename(own) - own), own, name);
    lm_source *source = lm_image_open_member(job->file, id, &cause);
    sibling *added = &job->siblings[job->sibling_count++];
    added->name = name;
    if (!source ||
        !lm_tiff_read(source, job->file->settings.limits.tiff_directories, &added->tiff, &cause)) {
        lm_error_set(error, cause.code == LM_ERROR_NOT_FOUND ? LM_ERROR_DAMAGED : cause.code,
                     "a file with further planes: %s", cause.message);
        return NULL;
    }
    return &added->tiff;
}

/* Some writers give no UUID for the whole, and the only file that they name is then this one. */
static bool names_one_file(const lm_ome_image *image)
{
    for (uint32_t i = 1; i < image->run_count; i++) {
        if (!image->runs[i].file != !image->runs[0].file ||
            (image->runs[i].file && strcmp(image->runs[i].file, image->runs[0].file) != 0)) {
            return false;
        }
    }
    return true;
}

static const lm_tiff *tiff_named(opening *job, const char *name, lm_error *error)
{
    if (!job->siblings || !name || is_own_name(job, name)) {
        return job->choice.tiff;
    }
    for (size_t i = 0; i < job->sibling_count; i++) {
        if (strcmp(job->siblings[i].name, name) == 0) {
            return &job->siblings[i].tiff;
        }
    }
    return open_sibling(job, name, error);
}

/* The slot of the plane with that number in the DimensionOrder. Time runs slower than focus. */
static uint32_t slot_of(const opening *job, uint32_t number)
{
    uint32_t place[LM_OME_AXES] = {0};
    for (size_t i = 0; i < LM_OME_AXES; i++) {
        const lm_ome_axis axis = job->image->order[i];
        place[axis] = number % job->sizes[axis];
        number /= job->sizes[axis];
    }
    return (place[LM_OME_T] * job->sizes[LM_OME_Z] + place[LM_OME_Z]) * job->sizes[LM_OME_C] +
           place[LM_OME_C];
}

static bool first_number(const opening *job, const lm_ome_run *run, uint32_t *number,
                         lm_error *error)
{
    *number = 0;
    for (size_t i = LM_OME_AXES; i-- > 0;) {
        const lm_ome_axis axis = job->image->order[i];
        if (run->first[axis] >= job->sizes[axis]) {
            return lm_fail(error, LM_ERROR_DAMAGED, "a TiffData's First%c is past Size%c",
                           "ZCT"[axis], "ZCT"[axis]);
        }
        *number = *number * job->sizes[axis] + run->first[axis];
    }
    return true;
}

static bool fill_slot(opening *job, uint32_t number, const lm_tiff *tiff, uint32_t index,
                      lm_error *error)
{
    const lm_ome_image *image = job->image;
    const lm_tiff_directory *directory = &tiff->directories[index];
    const lm_tiff_directory **slot = &job->choice.slots[slot_of(job, number)];
    const lm_tiff_storage *storage = &directory->storage;
    if (*slot && *slot != directory) {
        return lm_fail(error, LM_ERROR_DAMAGED, "it puts plane %u in two directories", number);
    }
    if (storage->width != image->width || storage->height != image->height) {
        return lm_fail(error, LM_ERROR_DAMAGED,
                       "SizeX and SizeY say %u x %u, and directory %u is %u x %u", image->width,
                       image->height, index, storage->width, storage->height);
    }
    if ((storage->bits + 7) / 8 != (image->bits + 7) / 8) {
        return lm_fail(error, LM_ERROR_DAMAGED, "the Type has %u bits, and directory %u has %u",
                       image->bits, index, storage->bits);
    }
    if (image->real != (storage->sample_format == SAMPLEFORMAT_IEEEFP)) {
        return lm_fail(error, LM_ERROR_DAMAGED,
                       "the Type and directory %u disagree on whether samples are integers", index);
    }
    if (tiff == job->choice.tiff) {
        lm_tiff_role *role = &job->choice.pages[index].role;
        if (*role != LM_ROLE_OPEN && !*slot) {
            return lm_fail(error, LM_ERROR_DAMAGED, "it uses directory %u for two things", index);
        }
        *role = LM_ROLE_LEVEL;
    }
    *slot = directory;
    return true;
}

static bool fail_directory(const lm_tiff *tiff, uint64_t index, lm_error *error)
{
    return lm_fail(error, LM_ERROR_DAMAGED, "it needs directory %lu, and the file has %u",
                   (unsigned long)index, tiff->count);
}

static bool fill_run(opening *job, const lm_ome_run *run, lm_error *error)
{
    const lm_tiff *tiff = tiff_named(job, run->file, error);
    uint32_t number;
    if (!tiff || !first_number(job, run, &number, error)) {
        return false;
    }
    const uint32_t left = lm_tiff_slots_a_level(&job->choice) - number;
    const uint32_t count = run->count == UINT32_MAX ? LM_MIN(left, tiff->count) : run->count;
    if (count > left) {
        return lm_fail(error, LM_ERROR_DAMAGED, "a PlaneCount is more than the sizes allow");
    }
    if ((uint64_t)run->directory + count > tiff->count) {
        return fail_directory(tiff, (uint64_t)run->directory + count - 1, error);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!fill_slot(job, number + i, tiff, run->directory + i, error)) {
            return false;
        }
    }
    return true;
}

/* SizeC counts samples, and one directory may hold several. */
static bool set_shape(opening *job, const lm_ome_run *run, lm_error *error)
{
    const lm_tiff *tiff = tiff_named(job, run->file, error);
    if (!tiff || (run->directory >= tiff->count && !fail_directory(tiff, run->directory, error))) {
        return false;
    }
    const uint32_t samples = tiff->directories[run->directory].storage.samples;
    uint32_t *sizes = memcpy(job->sizes, job->image->sizes, sizeof job->sizes);
    if (samples == 0 || sizes[LM_OME_C] % samples) {
        return lm_fail(error, LM_ERROR_DAMAGED,
                       "SizeC is %u, and a directory has %u samples a pixel", sizes[LM_OME_C],
                       samples);
    }
    sizes[LM_OME_C] /= samples;
    const uint64_t planes = (uint64_t)sizes[LM_OME_Z] * sizes[LM_OME_T];
    return lm_tiff_set_shape(&job->choice, (uint32_t)LM_MIN(planes, UINT32_MAX), sizes[LM_OME_C],
                             error);
}

/* With no TiffData, the planes are the directories in order. */
static bool fill_slots(opening *job, lm_error *error)
{
    static const lm_ome_run all = {.count = UINT32_MAX};
    const lm_ome_run *runs = job->image->run_count ? job->image->runs : &all;
    if (!names_one_file(job->image)) {
        job->siblings = calloc(MAX_FILES, sizeof *job->siblings);
        if (!job->siblings) {
            return lm_fail_memory(error);
        }
    }
    bool ok = set_shape(job, runs, error);
    for (uint32_t i = 0; ok && i < LM_MAX(job->image->run_count, 1); i++) {
        ok = fill_run(job, &runs[i], error);
    }
    for (uint32_t i = 0; ok && i < lm_tiff_slots_a_level(&job->choice); i++) {
        ok = job->choice.slots[slot_of(job, i)] ||
             lm_fail(error, LM_ERROR_DAMAGED,
                     "its sizes call for %u planes, and plane %u is nowhere",
                     lm_tiff_slots_a_level(&job->choice), i);
    }
    return ok;
}

/* Converters put the file's name first: "a.svs [label image]", "a.vsi - macro image". */
static lm_tiff_role role_of(const lm_ome_image *image)
{
    const char *name = image->name ? image->name : "";
    lm_tiff_role role = lm_tiff_role_by_name(name);
    for (const char *at = name; (at = strpbrk(at, " [")); at++) {
        role = LM_MAX(role, lm_tiff_role_by_name(at + 1));
    }
    return role;
}

static bool lies_here(const opening *job, const lm_ome_image *image)
{
    bool here = image->run_count == 0;
    for (uint32_t i = 0; i < image->run_count && !here; i++) {
        here = is_own_name(job, image->runs[i].file);
    }
    return here;
}

/* Every file of a set describes all of its images. Converters may leave a macro image unnamed. */
static bool outranks(const opening *job, const lm_ome_image *later, bool chosen_is_here)
{
    const lm_ome_image *chosen = job->image;
    if (lies_here(job, later) != chosen_is_here) {
        return !chosen_is_here;
    }
    return (uint64_t)later->width * later->height / LM_DWARFING >
           (uint64_t)chosen->width * chosen->height;
}

/* The image is the first that is no label or the like. */
static bool choose_image(opening *job, lm_error *error)
{
    bool here = false;
    for (uint32_t i = 0; i < job->ome.image_count; i++) {
        const lm_ome_image *image = &job->ome.images[i];
        if (role_of(image) == LM_ROLE_OPEN && (!job->image || outranks(job, image, here))) {
            job->image = image;
            here = lies_here(job, image);
        }
    }
    return job->image ||
           lm_fail(error, LM_ERROR_UNSUPPORTED, "it has only labels, macro images or thumbnails");
}

/* A grey page of a picture in several channels would not be that picture. */
static void mark_other_image(opening *job, const lm_ome_image *image)
{
    const lm_tiff_role named = role_of(image);
    const uint32_t pages = job->choice.tiff->count;
    for (const lm_ome_run *run = image->runs; run && run < image->runs + image->run_count; run++) {
        const bool here = !job->siblings || is_own_name(job, run->file);
        for (uint32_t i = run->directory; here && i < pages && i - run->directory < run->count;
             i++) {
            lm_tiff_page *page = &job->choice.pages[i];
            const bool whole = page->directory->storage.samples == image->sizes[LM_OME_C];
            if (page->role != LM_ROLE_OPEN) {
                break;
            }
            page->role = named && whole ? named : LM_ROLE_EXTRA;
        }
    }
}

static bool choose(opening *job, lm_error *error)
{
    const lm_tiff *tiff = job->choice.tiff;
    if (!lm_ome_parse(tiff->directories[0].description, &job->ome, error) ||
        !lm_tiff_add_pages(&job->choice, tiff, LM_ROLE_OPEN, error) || !choose_image(job, error) ||
        !fill_slots(job, error)) {
        lm_error_prefix(error, "the OME description");
        return false;
    }
    for (uint32_t i = 0; i < job->ome.image_count; i++) {
        if (&job->ome.images[i] != job->image) {
            mark_other_image(job, &job->ome.images[i]);
        }
    }
    lm_tiff_choose_levels(&job->choice);
    return true;
}

/* White is the schema's default, and several white channels would add up to a blank picture. */
static bool has_own_colours(const lm_ome_image *image)
{
    bool differ = image->channel_count == 1;
    for (uint32_t i = 1; i < image->channel_count; i++) {
        differ |= image->channels[i].tint != image->channels[0].tint;
    }
    return differ;
}

static bool describe(const opening *job, lm_error *error)
{
    lm_image *image = &job->file->image;
    image->format = "ome-tiff";
    image->mpp_x = job->image->mpp_x;
    image->mpp_y = job->image->mpp_y;
    image->magnification = job->ome.magnification;
    if (job->image->channel_count != image->picture.bands) {
        return true;
    }
    /* The samples of an RGB directory show as red, green and blue, whatever their Color. */
    const bool tinted = strcmp(image->colour.stored, "bands") == 0 && has_own_colours(job->image);
    lm_band *bands = lm_image_keep(job->file, image->picture.bands * sizeof *bands, error);
    for (size_t i = 0; bands && i < image->picture.bands; i++) {
        const lm_ome_channel *channel = &job->image->channels[i];
        bands[i].tint = tinted ? channel->tint : 0;
        if (channel->name) {
            bands[i].name =
                lm_image_keep_text(job->file, channel->name, strlen(channel->name), error);
            bands = bands[i].name ? bands : NULL;
        }
    }
    image->bands = bands;
    return bands != NULL;
}

static bool open_ome(lm_image_file *file, const lm_tiff *tiff, lm_error *error)
{
    opening job = {.file = file, .choice.tiff = tiff};
    const bool ok = choose(&job, error) && lm_tiff_pyramid_open(file, &job.choice, error) &&
                    describe(&job, error);
    for (size_t i = 0; i < job.sibling_count; i++) {
        lm_tiff_free(&job.siblings[i].tiff);
    }
    free(job.siblings);
    lm_tiff_choice_free(&job.choice);
    lm_ome_free(&job.ome);
    return ok;
}

const lm_file_format lm_ome_format = {
    LM_TIFF_PYRAMID_FUNCTIONS,
    .claims = lm_tiff_is_ome,
    .open = open_ome,
    .tile_missing = lm_tiff_tile_missing,
};
