#include "tiles/format/dicom/coding.h"

#include "decoder/execute.h"
#include "decoder/jpeg/jpeg.h"
#include "tiles/format/colour.h"

#include <stdlib.h>

enum {
    SAMPLES = 3
};

/* Converters declare YBR_ICT for codestreams that hold plain YCbCr, so only the codestream can say
 * whether its decoder has converted already. YBR_RCT exists only inside a decoder. */
static lm_ycc_rule ycc_rule(const lm_image_file *file, const lm_dicom_instance *instance)
{
    if (file->settings.colour_override != LM_YCC_IF_DECLARED) {
        return file->settings.colour_override;
    }
    const char *photometric = instance->photometric;
    return photometric[0] == 'Y' && strcmp(photometric, "YBR_RCT") != 0 ? LM_YCC_UNLESS_MCT
                                                                        : LM_YCC_IF_DECLARED;
}

static lm_jpeg_expectation expect_jpeg(const lm_image_file *file, const lm_dicom_instance *instance,
                                       uint32_t reduction)
{
    static const lm_jpeg_colour colours[] = {[LM_YCC_IF_DECLARED] = LM_JPEG_RGB_UNLESS_MARKED,
                                             [LM_YCC_UNLESS_MCT] = LM_JPEG_YCBCR,
                                             [LM_YCC_NEVER] = LM_JPEG_RGB,
                                             [LM_YCC_ALWAYS] = LM_JPEG_YCBCR};
    return (lm_jpeg_expectation){instance->frame, reduction,
                                 .colour = colours[ycc_rule(file, instance)]};
}

static bool declares_ycbcr(const lm_image_file *file, const lm_dicom_instance *instance)
{
    const lm_ycc_rule rule = ycc_rule(file, instance);
    return instance->frame.bands == 3 && (rule == LM_YCC_UNLESS_MCT || rule == LM_YCC_ALWAYS);
}

static lm_dicom_coding declared_coding(const lm_image_file *file, const lm_dicom_instance *instance)
{
    static const char *const codecs[] = {
        [LM_DICOM_NATIVE] = "raw", [LM_DICOM_JPEG] = "jpeg", [LM_DICOM_J2K] = "jpeg2000"};
    const char *stored = declares_ycbcr(file, instance) ? "ycbcr" : "rgb";
    return (lm_dicom_coding){
        codecs[instance->codec],
        instance->codec == LM_DICOM_JPEG ? LM_JPEG_REDUCTIONS : 0,
        {instance->frame.bands == 1 ? "grey" : stored, file->settings.colour_override
                                                           ? "the configuration overrides the file"
                                                           : "PhotometricInterpretation says so"}};
}

static bool describe_jpeg(const lm_image_file *file, const lm_dicom_instance *instance,
                          const lm_dicom_frame *frame, lm_dicom_coding *coding, lm_error *error)
{
    lm_jpeg_info info;
    if (!lm_jpeg_check(frame->bytes, frame->size, &instance->frame, &info, error)) {
        return false;
    }
    if (!declares_ycbcr(file, instance) &&
        lm_jpeg_is_ycbcr(&info, expect_jpeg(file, instance, 0).colour)) {
        coding->colour = (lm_colour_decision){
            "ycbcr", "the JPEG frames say so, though PhotometricInterpretation says RGB"};
    }
    return true;
}

static bool read_frame_bytes(void *context, uint64_t offset, void *buffer, size_t size,
                             lm_error *error)
{
    (void)error;
    memcpy(buffer, ((const lm_dicom_frame *)context)->bytes + offset, size);
    return true;
}

static bool describe_j2k(const lm_image_file *file, const lm_dicom_instance *instance,
                         lm_dicom_frame *frame, lm_dicom_coding *coding, lm_error *error)
{
    const lm_reader reader = {read_frame_bytes, frame, frame->size, NULL};
    lm_j2k *j2k = lm_j2k_open(&reader, file->settings.budget, error);
    if (!j2k) {
        return false;
    }
    const lm_j2k_info *info = lm_j2k_describe(j2k);
    const bool fits = memcmp(&info->picture, &instance->frame, sizeof info->picture) == 0;
    *coding = (lm_dicom_coding){
        info->ht ? "htj2k" : "jpeg2000", info->reductions,
        lm_explain_colour(
            info, ycc_rule(file, instance),
            "PhotometricInterpretation says YCbCr, and there is no component transform")};
    lm_j2k_close(j2k);
    return fits || lm_fail(error, LM_ERROR_DAMAGED, "the frame contradicts its header");
}

static bool sample(const lm_image_file *file, const lm_dicom_instance *instance, lm_extent extent,
                   lm_dicom_coding *coding, lm_error *error)
{
    lm_dicom_frame frame;
    const bool ok =
        lm_dicom_read_frame(instance, extent, &frame, error) &&
        (instance->codec == LM_DICOM_JPEG ? describe_jpeg(file, instance, &frame, coding, error)
                                          : describe_j2k(file, instance, &frame, coding, error));
    free(frame.owned);
    return ok;
}

/* Each frame is decoded by its own header, so a damaged sample can cost speed, but no pixel. */
bool lm_dicom_find_coding(const lm_image_file *file, const lm_dicom_instance *instance,
                          lm_dicom_coding *coding, lm_error *error)
{
    *coding = declared_coding(file, instance);
    lm_extent extents[SAMPLES];
    const int count = instance->codec == LM_DICOM_NATIVE
                          ? 0
                          : lm_dicom_locate_first(instance, extents, SAMPLES, error);
    uint32_t reductions = UINT32_MAX;
    for (int i = 0; i < count; i++) {
        lm_dicom_coding found = declared_coding(file, instance);
        lm_error cause;
        if (sample(file, instance, extents[i], &found, &cause)) {
            *coding = found;
            coding->reductions = reductions = LM_MIN(reductions, found.reductions);
        } else if (!lm_dicom_is_lasting(&cause)) {
            return lm_fail(error, cause.code, "%s", cause.message);
        }
    }
    return count >= 0;
}

lm_fragment *lm_dicom_plan(const lm_image_file *file, const lm_dicom_instance *instance,
                           const lm_dicom_frame *frame, uint32_t reduction, lm_error *error)
{
    const lm_j2k_expectation expected = {instance->frame, reduction, ycc_rule(file, instance)};
    return lm_j2k_plan_bytes(frame->bytes, frame->size, &expected, error);
}

uint8_t *lm_dicom_splice(const lm_image_file *file, const lm_dicom_instance *instance,
                         const lm_dicom_frame *frame, size_t *size, lm_error *error)
{
    const lm_jpeg_expectation expected = expect_jpeg(file, instance, 0);
    return lm_jpeg_splice(frame->bytes, frame->size, &expected, size, error);
}

static void interleave(const lm_layout *layout, const uint8_t *planes, uint8_t *pixels)
{
    const size_t count = (size_t)layout->width * layout->height;
    const size_t size = lm_sample_bytes(layout->type);
    for (size_t i = 0; i < count; i++) {
        for (size_t band = 0; band < layout->bands; band++) {
            pixels = mempcpy(pixels, planes + (band * count + i) * size, size);
        }
    }
}

/* Two pixels are stored as Y, Y, Cb, Cr. */
static void expand_422(const uint8_t *bytes, size_t size, uint8_t *pixels)
{
    for (const uint8_t *pair = bytes; pair < bytes + size; pair += 4) {
        pixels =
            mempcpy(pixels, (uint8_t[]){pair[0], pair[2], pair[3], pair[1], pair[2], pair[3]}, 6);
    }
}

static uint8_t round_to_byte(float value)
{
    return (uint8_t)lm_clamp((int32_t)(value + 0.5F), 0, 255);
}

/* PS3.3 C.7.6.3.1.2. */
static void convert_ycbcr(uint8_t *pixels, size_t size)
{
    for (uint8_t *pixel = pixels; pixel < pixels + size; pixel += 3) {
        const float y = pixel[0], blue = (float)pixel[1] - 128, red = (float)pixel[2] - 128;
        pixel[0] = round_to_byte(y + 1.402F * red);
        pixel[1] = round_to_byte(y - 0.344136F * blue - 0.714136F * red);
        pixel[2] = round_to_byte(y + 1.772F * blue);
    }
}

/* The bits above BitsStored may hold anything. */
static void keep_stored_bits(const lm_dicom_instance *instance, uint8_t *pixels, size_t size)
{
    const uint32_t step = lm_sample_bytes(instance->frame.type);
    const uint32_t mask = (1U << instance->precision) - 1;
    const uint32_t sign = lm_sample_is_signed_integer(instance->frame.type) ? mask / 2 + 1 : 0;
    for (size_t i = 0; instance->precision < 8 * step && i < size; i += step) {
        const uint32_t value =
            (((uint32_t)lm_dicom_unsigned(pixels + i, step) & mask) ^ sign) - sign;
        memcpy(pixels + i, &value, step);
    }
}

static void decode_native(const lm_image_file *file, const lm_dicom_instance *instance,
                          const lm_dicom_frame *frame, uint8_t *pixels)
{
    const size_t size = lm_layout_bytes(&instance->frame);
    if (frame->size < size) {
        expand_422(frame->bytes, frame->size, pixels);
    } else if (instance->planar) {
        interleave(&instance->frame, frame->bytes, pixels);
    } else {
        memcpy(pixels, frame->bytes, size);
    }
    keep_stored_bits(instance, pixels, size);
    if (declares_ycbcr(file, instance) && instance->frame.type == LM_SAMPLE_U8) {
        convert_ycbcr(pixels, size);
    }
}

bool lm_dicom_decode(const lm_image_file *file, const lm_dicom_instance *instance,
                     const lm_dicom_frame *frame, uint32_t reduction, const lm_jpeg_part *part,
                     uint8_t *pixels, lm_error *error)
{
    if (instance->codec == LM_DICOM_NATIVE) {
        decode_native(file, instance, frame, pixels);
        return true;
    }
    if (instance->codec == LM_DICOM_JPEG) {
        const lm_jpeg_expectation expected = expect_jpeg(file, instance, reduction);
        return lm_jpeg_decode_part(frame->bytes, frame->size, &expected, part, pixels, error);
    }
    lm_fragment *fragment = lm_dicom_plan(file, instance, frame, reduction, error);
    const bool ok = fragment && lm_execute_alone(fragment, pixels, error);
    free(fragment);
    return ok;
}
