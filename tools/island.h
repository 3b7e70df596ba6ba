/* Paints what looks like a satellite's view of a volcanic island, at 10 m a pixel. */
#ifndef LM_TOOLS_ISLAND_H
#define LM_TOOLS_ISLAND_H

#include <stdint.h>

enum {
    ISLAND_WIDTH = 2560,
    ISLAND_HEIGHT = 1792,
    ISLAND_BANDS = 4,
};

/* Reflectance in red, green, blue and near infrared. */
typedef struct {
    float bands[ISLAND_BANDS];
} spectrum;

void island_paint_row(uint32_t y, spectrum row[ISLAND_WIDTH]);

#endif
