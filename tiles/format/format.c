#include "tiles/format/format.h"

/* The first that wants a file gets it. */
static const lm_file_format *const formats[] = {
    &lm_aperio_format,
    &lm_jpeg2000_format,
};

/* Images that people will try and that we do not read, so that the refusal can name them. */
static const struct {
    size_t offset;
    const char *signature, *name;
} strangers[] = {
    {0, "\x89PNG", "PNG"},
    {0, "\xFF\xD8\xFF", "JPEG"},
    {128, "DICM", "DICOM"},
};

#define SUPPORTED "Aperio SVS with JPEG 2000 tiles, JP2, JPH and JPEG 2000 codestreams"

bool lm_format_recognise(const lm_head *head)
{
    for (size_t i = 0; i < LM_COUNT(formats); i++) {
        if (formats[i]->recognise(head->bytes, head->size)) {
            return true;
        }
    }
    return false;
}

static bool refuse(const lm_head *head, const lm_tiff *tiff, lm_error *error)
{
    if (head->size == 0) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED, "the file is empty");
    }
    if (tiff) {
        return lm_fail(error, LM_ERROR_UNSUPPORTED,
                       "a TIFF file that is not a tiled Aperio slide; supported are " SUPPORTED);
    }
    for (size_t i = 0; i < LM_COUNT(strangers); i++) {
        const size_t length = strlen(strangers[i].signature);
        if (strangers[i].offset + length <= head->size &&
            memcmp(head->bytes + strangers[i].offset, strangers[i].signature, length) == 0) {
            return lm_fail(error, LM_ERROR_UNSUPPORTED, "a %s file; supported are " SUPPORTED,
                           strangers[i].name);
        }
    }
    return lm_fail(error, LM_ERROR_UNSUPPORTED, "not a known image; supported are " SUPPORTED);
}

static bool open_first(lm_image_file *file, const lm_head *head, const lm_tiff *tiff,
                       lm_error *error)
{
    for (size_t i = 0; i < LM_COUNT(formats); i++) {
        const lm_file_format *format = formats[i];
        if (format->recognise(head->bytes, head->size) &&
            (!format->claims || format->claims(tiff))) {
            file->format = format;
            return format->open(file, tiff, error);
        }
    }
    return refuse(head, tiff, error);
}

bool lm_format_open(lm_image_file *file, lm_error *error)
{
    lm_head head = {.size = LM_MIN(LM_HEAD_SIZE, lm_source_identity(file->source)->portable.size)};
    if (!lm_source_read(file->source, 0, head.bytes, head.size, error)) {
        return false;
    }
    if (!lm_tiff_recognise(head.bytes, head.size)) {
        return open_first(file, &head, NULL, error);
    }
    lm_tiff tiff;
    const bool ok =
        lm_tiff_read(file->source, &tiff, error) && open_first(file, &head, &tiff, error);
    lm_tiff_free(&tiff);
    return ok;
}
