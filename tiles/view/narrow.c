#include "tiles/view/narrow.h"

bool lm_view_narrow(const lm_image **image, lm_view *view, lm_error *error)
{
    lm_style *style = &view->style;
    const bool chooses = style->band_count > 0 || view->painted || view->kind == LM_VIEW_ZOOM ||
                         view->kind == LM_VIEW_MAP;
    if (!chooses || style->band_count > LM_STYLE_BANDS || !lm_image_is_stack(*image)) {
        return true;
    }
    lm_band_choice shown = lm_style_bands(*image, style);
    bool narrows = shown.count < (*image)->picture.bands && (style->band_count || !shown.blended);
    for (uint32_t i = 0; i < shown.count; i++) {
        narrows &= shown.bands[i] < (*image)->picture.bands;
    }
    if (!narrows) {
        return true;
    }
    const lm_image *selection = lm_image_select_bands(*image, shown.bands, shown.count, error);
    if (selection) {
        lm_image_release(*image);
        *image = selection;
        style->band_count = (uint8_t)shown.count;
        memcpy(style->bands, shown.bands, sizeof style->bands);
    }
    return selection != NULL;
}
