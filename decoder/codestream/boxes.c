#include "decoder/codestream/boxes.h"

enum {
    BOX_HEADER = 8,
    LONG_BOX_HEADER = 16,
    COLOUR_FIELDS = 3, /* METH, PREC and APPROX */
    METHOD_ENUMERATED = 1,
    METHOD_RESTRICTED_ICC = 2,
    METHOD_ANY_ICC = 3,
};

static const uint8_t signature_box[12] = {0, 0, 0, 12, 'j', 'P', ' ', ' ', 0x0D, 0x0A, 0x87, 0x0A};
static const uint8_t soc_and_siz[4] = {0xFF, 0x4F, 0xFF, 0x51};

static bool has_signature(const uint8_t *bytes, size_t size)
{
    return size >= sizeof signature_box && memcmp(bytes, signature_box, sizeof signature_box) == 0;
}

bool lm_j2k_recognise(const uint8_t *bytes, size_t size)
{
    return has_signature(bytes, size) ||
           (size >= sizeof soc_and_siz && memcmp(bytes, soc_and_siz, sizeof soc_and_siz) == 0);
}

bool lm_box_next(lm_parser *parser, lm_extent *rest, lm_box *box)
{
    const uint8_t *bytes =
        lm_parser_view(parser, (lm_extent){rest->offset, LM_MIN(rest->length, LONG_BOX_HEADER)});
    if (!bytes) {
        return false;
    }
    const bool is_long = rest->length >= BOX_HEADER && lm_be32(bytes) == 1;
    const uint32_t header = is_long ? LONG_BOX_HEADER : BOX_HEADER;
    if (rest->length < header) {
        return lm_damaged(parser, "a JP2 box header is truncated");
    }
    const uint64_t stated =
        is_long ? (uint64_t)lm_be32(bytes + 8) << 32 | lm_be32(bytes + 12) : lm_be32(bytes);
    if (stated != 0 && stated < header) {
        return lm_damaged(parser, "a JP2 box is shorter than its own header");
    }
    const uint64_t length = stated == 0 ? rest->length : LM_MIN(stated, rest->length);
    memcpy(box->type, bytes + 4, sizeof box->type);
    box->contents = (lm_extent){rest->offset + header, length - header};
    box->cut = stated > rest->length;
    *rest = (lm_extent){rest->offset + length, rest->length - length};
    return true;
}

static bool is_type(const lm_box *box, const char *type)
{
    return memcmp(box->type, type, sizeof box->type) == 0;
}

static lm_j2k_colour enumerated_colour(uint32_t number)
{
    switch (number) {
    case 12:
        return LM_J2K_COLOUR_CMYK;
    case 16:
        return LM_J2K_COLOUR_SRGB;
    case 17:
        return LM_J2K_COLOUR_GREY;
    case 18:
    case 24: /* e-sYCC differs only outside sRGB's gamut */
        return LM_J2K_COLOUR_SYCC;
    default:
        return LM_J2K_COLOUR_UNKNOWN;
    }
}

static bool read_colour(lm_parser *parser, lm_extent contents, lm_boxes *boxes)
{
    const lm_extent start = {contents.offset, LM_MIN(contents.length, COLOUR_FIELDS + 4)};
    const uint8_t *bytes = lm_parser_view(parser, start);
    if (!bytes) {
        return false;
    }
    if (start.length < COLOUR_FIELDS ||
        (bytes[0] == METHOD_ENUMERATED && start.length < COLOUR_FIELDS + 4)) {
        return lm_damaged(parser, "the colour specification box is too short");
    }
    if (bytes[0] == METHOD_ENUMERATED) {
        boxes->colour = enumerated_colour(lm_be32(bytes + COLOUR_FIELDS));
    } else if (bytes[0] == METHOD_RESTRICTED_ICC || bytes[0] == METHOD_ANY_ICC) {
        boxes->colour = LM_J2K_COLOUR_ICC;
        boxes->profile =
            (lm_extent){contents.offset + COLOUR_FIELDS, contents.length - COLOUR_FIELDS};
    }
    return true;
}

/* Sizes and bit depths (ihdr, bpcc) repeat SIZ, which is what the samples follow. Of several colour
 * specifications, the first that we know counts. */
static bool read_header_box(lm_parser *parser, lm_extent rest, lm_boxes *boxes)
{
    while (rest.length >= BOX_HEADER) {
        lm_box box;
        if (!lm_box_next(parser, &rest, &box)) {
            return false;
        }
        if (box.cut) {
            return lm_damaged(parser, "a box is longer than the JP2 header box that holds it");
        }
        if (is_type(&box, "pclr")) {
            boxes->palette = box.contents;
        } else if (is_type(&box, "cmap")) {
            boxes->component_mapping = box.contents;
        } else if (is_type(&box, "cdef")) {
            boxes->channel_definition = box.contents;
        } else if (is_type(&box, "colr") && boxes->colour == LM_J2K_COLOUR_UNKNOWN &&
                   !read_colour(parser, box.contents, boxes)) {
            return false;
        }
    }
    return true;
}

static bool read_file_boxes(lm_parser *parser, lm_extent rest, lm_boxes *boxes)
{
    bool has_header = false;
    bool has_codestream = false;
    while (!has_header || !has_codestream) {
        lm_box box;
        if (rest.length == 0) {
            return lm_damaged(parser, "the JP2 file is truncated or has no %s box",
                              has_header ? "codestream" : "header");
        }
        if (!lm_box_next(parser, &rest, &box)) {
            return false;
        }
        if (is_type(&box, "jp2h") && !has_header && !box.cut) {
            has_header = true;
            if (!read_header_box(parser, box.contents, boxes)) {
                return false;
            }
        } else if (is_type(&box, "jp2c") && !has_codestream) {
            has_codestream = true;
            boxes->codestream = box.contents;
        } else if (is_type(&box, "ftbl") && !has_codestream) {
            return lm_unsupported(parser, "JPX fragment tables (Part 2) are not supported");
        }
    }
    return true;
}

bool lm_boxes_read(lm_parser *parser, lm_boxes *boxes)
{
    const lm_extent all = {0, parser->input.size};
    const lm_extent start = {0, LM_MIN(all.length, sizeof signature_box)};
    const uint8_t *bytes = lm_parser_view(parser, start);
    if (!bytes) {
        return false;
    }
    *boxes = (lm_boxes){.present = has_signature(bytes, start.length), .codestream = all};
    return !boxes->present || read_file_boxes(parser, all, boxes);
}
