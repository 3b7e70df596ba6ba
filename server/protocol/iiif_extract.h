/* The region, size and rotation of the IIIF Image API 3.0, sections 4.1 to 4.3. */
#ifndef LM_SERVER_PROTOCOL_IIIF_EXTRACT_H
#define LM_SERVER_PROTOCOL_IIIF_EXTRACT_H

#include "tiles/view/view.h"

/* maxWidth and maxHeight, and maxArea. */
typedef struct {
    uint32_t side;
    uint64_t area;
} lm_iiif_limits;

/* In this order. Each error is LM_ERROR_ARGUMENT. */
bool lm_iiif_read_region(const char *text, const lm_layout *picture, lm_extract *extract,
                         lm_error *error);
bool lm_iiif_read_size(const char *text, lm_iiif_limits limits, lm_extract *extract,
                       lm_error *error);
bool lm_iiif_read_rotation(const char *text, lm_extract *extract, lm_error *error);

#endif
