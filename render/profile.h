/* A colour profile's conversion to sRGB, as a table. Colours are words of 0xBBGGRR. */
#ifndef LM_RENDER_PROFILE_H
#define LM_RENDER_PROFILE_H

#include "base/portable.h"

enum {
    LM_GRID_SIDE = 33, /* as lcms2 has it for 8-bit RGB */
    LM_GRID_WHOLE = 256,
    LM_GRID_NODE_BITS = 16,
    LM_LINEAR_BITS = 14,
};

/* For a profile that has a look-up table. Each channel's `places` hold the offset of the node below
 * a byte and, from LM_GRID_NODE_BITS up, its distance from that node in 1/LM_GRID_WHOLE. */
typedef struct {
    uint32_t places[3][256];
    uint32_t nodes[LM_GRID_SIDE * LM_GRID_SIDE * LM_GRID_SIDE]; /* blue runs fastest */
} lm_profile_grid;

/* For one that has curves and primaries, where no grid could follow sRGB's slope near black. Linear
 * light and the matrix have LM_LINEAR_BITS of fraction. */
typedef struct {
    int32_t linear[3][256];
    int32_t matrix[3][3];
    uint8_t encoded[(1 << LM_LINEAR_BITS) + 4]; /* the last three let a word be read at any entry */
} lm_profile_matrix;

/* A channel's distance from its node, over the step to the next node along it. */
LM_INLINE uint32_t lm_grid_edge(uint32_t place, uint32_t stride)
{
    return (place >> LM_GRID_NODE_BITS << LM_GRID_NODE_BITS) | stride;
}

/* Tetrahedral interpolation: from the node below, along the channel that is furthest from it first.
 * Red and blue share a word, and so a multiplication. */
LM_INLINE uint32_t lm_convert_by_grid(const lm_profile_grid *grid, uint32_t colour)
{
    const uint32_t red = grid->places[0][colour & 0xFF];
    const uint32_t green = grid->places[1][colour >> 8 & 0xFF];
    const uint32_t blue = grid->places[2][colour >> 16 & 0xFF];
    const uint32_t a = lm_grid_edge(red, LM_GRID_SIDE * LM_GRID_SIDE);
    const uint32_t b = lm_grid_edge(green, LM_GRID_SIDE);
    const uint32_t c = lm_grid_edge(blue, 1);
    const uint32_t first = LM_MAX(LM_MAX(a, b), c), last = LM_MIN(LM_MIN(a, b), c);
    const uint32_t edges[4] = {first, a + b + c - first - last, last, 0};
    const uint32_t *node = grid->nodes + (uint16_t)(red + green + blue);
    uint32_t left = LM_GRID_WHOLE, outer = 0x800080, inner = 0x8000;
    LM_UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t distance = edges[i] >> LM_GRID_NODE_BITS;
        outer += (*node & 0xFF00FF) * (left - distance);
        inner += (*node & 0xFF00) * (left - distance);
        left = distance;
        node += (uint16_t)edges[i];
    }
    return ((outer & 0xFF00FF00) | (inner & 0xFF0000)) >> 8;
}

LM_INLINE uint32_t lm_convert_by_matrix(const lm_profile_matrix *table, uint32_t colour)
{
    const int32_t red = table->linear[0][colour & 0xFF];
    const int32_t green = table->linear[1][colour >> 8 & 0xFF];
    const int32_t blue = table->linear[2][colour >> 16 & 0xFF];
    uint32_t converted = 0;
    LM_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        const int32_t *row = table->matrix[i];
        const int32_t sum = row[0] * red + row[1] * green + row[2] * blue;
        const int32_t light = (sum + (1 << (LM_LINEAR_BITS - 1))) >> LM_LINEAR_BITS;
        converted |= (uint32_t)table->encoded[lm_clamp(light, 0, 1 << LM_LINEAR_BITS)] << 8 * i;
    }
    return converted;
}

#endif
