/* From a frame's bytes to a plan or to pixels, and the rules for their colour. */
#ifndef LM_TILES_FORMAT_DICOM_CODING_H
#define LM_TILES_FORMAT_DICOM_CODING_H

#include "tiles/format/dicom/frames.h"

/* What the header does not tell, and the frames do. */
typedef struct {
    const char *codec;
    uint32_t reductions;
    lm_colour_decision colour;
} lm_dicom_coding;

bool lm_dicom_find_coding(const lm_image_file *file, const lm_dicom_instance *instance,
                          lm_dicom_coding *coding, lm_error *error);

/* For JPEG 2000. */
lm_fragment *lm_dicom_plan(const lm_image_file *file, const lm_dicom_instance *instance,
                           const lm_dicom_frame *frame, uint32_t reduction, lm_error *error);

/* For JPEG: as lm_jpeg_splice. */
uint8_t *lm_dicom_splice(const lm_image_file *file, const lm_dicom_instance *instance,
                         const lm_dicom_frame *frame, size_t *size, lm_error *error);

/* For any codec, on the calling thread. `part` is as in lm_cell_read. */
bool lm_dicom_decode(const lm_image_file *file, const lm_dicom_instance *instance,
                     const lm_dicom_frame *frame, uint32_t reduction, const lm_jpeg_part *part,
                     uint8_t *pixels, lm_error *error);

#endif
