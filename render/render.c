/* Row by row, and one direction after the other. Sums are exact until they are rounded, so their
 * order does not change the result. */
#include "render/render.h"

#include "base/cpu.h"
#include "render/pixel.h"

enum {
    BLOCK = 32, /* loops of this fixed length become vector code */
    MARGIN = LM_SHIFT_TAPS - 1,
};

/* One output row in the making. */
typedef struct {
    const lm_render_job *job;
    const lm_render_cell *cells;
    void *scratch;
    uint8_t *pixels;
    uint32_t y;
} output_row;

/* Mosaic pixels `first` to `last`, in one column of cells. */
typedef struct {
    int32_t first, last;
} stretch;

static uint8_t *output_pixel(const output_row *row, uint32_t x)
{
    return row->pixels + (size_t)x * lm_layout_pixel_bytes(&row->job->output);
}

static int32_t column_end(const lm_render_job *job, int32_t position)
{
    const uint32_t next = (lm_cell_of(&job->x, position) + 1) * job->x.cell_size;
    return LM_MIN((int32_t)next - 1, job->x.last);
}

static int32_t first_tap(const lm_render_job *job)
{
    return lm_clamp(job->x.origin - 1, 0, job->x.last);
}

static void repeat_pixel(const output_row *row, uint32_t x, uint32_t count)
{
    uint8_t *pixels = output_pixel(row, x);
    const size_t size = lm_layout_pixel_bytes(&row->job->output);
    for (size_t done = 1; done < count; done *= 2) {
        memcpy(pixels + done * size, pixels, LM_MIN(done, count - done) * size);
    }
}

static void pad(const output_row *row, uint32_t x, uint32_t count)
{
    for (uint32_t band = 0; band < row->job->output.bands && count > 0; band++) {
        lm_put_sample(row->job, output_pixel(row, x), band, lm_transparent(row->job));
    }
    repeat_pixel(row, x, count);
}

static void put_rgb(const output_row *row, uint32_t x, const uint8_t *from, uint32_t count)
{
    uint8_t *to = output_pixel(row, x);
    if (!row->job->output.alpha) {
        memcpy(to, from, (size_t)count * 3);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(to + 4 * i, from + 3 * i, 3);
        to[4 * i + 3] = 0xFF;
    }
}

static void convert(const output_row *row, uint32_t x, lm_mosaic_place from, uint32_t count)
{
    /* Copies, which the stores cannot alias. */
    const lm_render_job job = *row->job;
    const lm_render_cell cell = *from.cell;
    const size_t size = lm_layout_pixel_bytes(&job.output);
    uint8_t *to = output_pixel(row, x);
    for (uint32_t band = 0; band < job.output.bands; band++) {
        const uint32_t source = lm_source_band(&job, band);
        for (size_t i = 0; i < count; i++) {
            lm_put_sample(&job, to + i * size, band,
                          lm_cell_sample(&job, &cell, from.index + i, source));
        }
    }
}

static void copy(const output_row *row, uint32_t x, stretch part)
{
    const lm_render_job *job = row->job;
    const lm_mosaic_place from =
        lm_locate(job, row->cells, part.first, lm_pixel_under(&job->y, row->y));
    const uint32_t count = (uint32_t)(part.last - part.first + 1);
    const size_t size = lm_layout_pixel_bytes(&from.cell->layout);
    if (!from.cell->pixels) {
        pad(row, x, count);
    } else if (!job->style.enabled && from.cell->layout.alpha == job->output.alpha) {
        memcpy(output_pixel(row, x), from.cell->pixels + from.index * size, count * size);
    } else if (!job->style.enabled && !from.cell->layout.alpha && size == 3) {
        put_rgb(row, x, from.cell->pixels + from.index * size, count);
    } else {
        convert(row, x, from, count);
    }
}

static inline __attribute__((always_inline)) void
filter_down(const uint8_t *const lines[LM_SHIFT_TAPS], const int16_t *weights, size_t at,
            size_t count, int32_t *restrict sums)
{
    for (size_t i = 0; i < count; i++) {
        sums[at + i] = weights[0] * lines[0][at + i] + weights[1] * lines[1][at + i] +
                       weights[2] * lines[2][at + i] + weights[3] * lines[3][at + i];
    }
}

static inline __attribute__((always_inline)) void
filter_across(const int32_t *sums, const int16_t *weights, size_t count, uint8_t *restrict bytes)
{
    for (size_t i = 0; i < count; i++) {
        bytes[i] = lm_round_byte(weights[0] * sums[i] + weights[1] * sums[i + 3] +
                                 weights[2] * sums[i + 6] + weights[3] * sums[i + 9]);
    }
}

/* Sums the taps of mosaic pixels `first` to `last` down the columns. */
static inline __attribute__((always_inline)) void sum_rgb_down(const output_row *row, int32_t first,
                                                               int32_t last, int32_t *sums)
{
    const lm_taps down = lm_taps_of(&row->job->y, row->job->filter, row->y);
    while (first <= last) {
        const uint8_t *lines[LM_SHIFT_TAPS];
        for (int32_t j = 0; j < LM_SHIFT_TAPS; j++) {
            lines[j] = lm_rgb_at(row->job, row->cells, first, lm_tap_position(&down, j));
        }
        const int32_t end = LM_MIN(column_end(row->job, first), last);
        const size_t count = (size_t)(end - first + 1) * 3;
        if (count < BLOCK) {
            filter_down(lines, down.weights, 0, count, sums);
        }
        for (size_t at = 0; at < count && count >= BLOCK; at += BLOCK) {
            filter_down(lines, down.weights, LM_MIN(at, count - BLOCK), BLOCK, sums);
        }
        sums += count;
        first = end + 1;
    }
}

/* Shifts `count` plain RGB pixels, which under LM_FILTER_SHIFT_IN_CELL lie over one cell. */
static inline __attribute__((always_inline)) void shift_rgb(const output_row *row, uint32_t x,
                                                            uint32_t count)
{
    const lm_render_job *job = row->job;
    const lm_taps head = lm_taps_of(&job->x, job->filter, x);
    const lm_taps tail = lm_taps_of(&job->x, job->filter, x + count - 1);
    const int32_t taps = (int32_t)count + MARGIN;
    const int32_t first = lm_tap_position(&head, 0);
    const int32_t last = lm_tap_position(&head, taps - 1);
    const int32_t before = lm_clamp(first - head.first, 0, taps - 1);
    int32_t *sums = row->scratch;
    sum_rgb_down(row, first, last, sums + 3 * before);
    for (int32_t i = 3 * before - 1; i >= 0; i--) {
        sums[i] = sums[i + 3];
    }
    for (int32_t i = 3 * (before + last - first + 1); i < 3 * taps; i++) {
        sums[i] = sums[i - 3];
    }
    memset(sums + 3 * taps, 0, BLOCK * sizeof *sums);
    uint8_t *bytes = (uint8_t *)(sums + 3 * taps + BLOCK);
    for (size_t at = 0; at < (size_t)count * 3; at += BLOCK) {
        filter_across(sums + at, job->x.taps[0], BLOCK, bytes + at);
    }
    filter_across(sums + 3 * (count - 1), tail.weights, 3, bytes + 3 * (count - 1));
    put_rgb(row, x, bytes, count);
}

#if LM_HAVE_AVX2
LM_AVX2 static void shift_rgb_avx2(const output_row *row, uint32_t x, uint32_t count)
{
    shift_rgb(row, x, count);
}
#endif

/* Adds a mosaic row's pixels `first` to `last`, of one band, to their sums. */
static void add_line(const output_row *row, stretch part, int32_t y, uint32_t band, int32_t weight)
{
    const lm_render_job job = *row->job;
    lm_sums *sums = (lm_sums *)row->scratch;
    for (int32_t x = part.first; x <= part.last;) {
        lm_mosaic_place from = lm_locate(&job, row->cells, x, y);
        const lm_render_cell cell = *from.cell;
        for (const int32_t end = LM_MIN(column_end(&job, x), part.last); x <= end; x++) {
            lm_add_sample(&job, sums++, lm_cell_sample(&job, &cell, from.index++, band), weight);
        }
    }
}

static void filter_band(const output_row *row, uint32_t x, uint32_t count, uint32_t band)
{
    const lm_render_job job = *row->job;
    const lm_taps head = lm_taps_of(&job.x, job.filter, x);
    const lm_taps tail = lm_taps_of(&job.x, job.filter, x + count - 1);
    const stretch part = {lm_tap_position(&head, 0), lm_tap_position(&tail, tail.count - 1)};
    const lm_taps down = lm_taps_of(&job.y, job.filter, row->y);
    const lm_sums *columns = row->scratch;
    memset(row->scratch, 0, (size_t)(part.last - part.first + 1) * sizeof *columns);
    for (int32_t j = 0; j < down.count; j++) {
        add_line(row, part, lm_tap_position(&down, j), lm_source_band(&job, band),
                 lm_tap_weight(&job.y, &down, j));
    }
    for (const uint32_t end = x + count; x < end; x++) {
        const lm_taps across = lm_taps_of(&job.x, job.filter, x);
        lm_sums sums = {0, 0};
        for (int32_t i = 0; i < across.count; i++) {
            const lm_sums *column = &columns[lm_tap_position(&across, i) - part.first];
            const int32_t weight = lm_tap_weight(&job.x, &across, i);
            sums.value += weight * column->value;
            sums.alpha += weight * column->alpha;
        }
        lm_put_sample(&job, output_pixel(row, x), band, lm_sample_of_sums(&job, sums));
    }
}

static void filter(const output_row *row, uint32_t x, uint32_t count)
{
    if (row->job->filter == LM_FILTER_AREA || !lm_render_is_plain_rgb(row->job)) {
        for (uint32_t band = 0; band < row->job->output.bands; band++) {
            filter_band(row, x, count, band);
        }
        return;
    }
#if LM_HAVE_AVX2
    if (lm_cpu_has_avx2()) {
        shift_rgb_avx2(row, x, count);
        return;
    }
#endif
    shift_rgb(row, x, count);
}

/* For the filters under which an output pixel depends on one cell alone. */
static void render_cell_by_cell(const output_row *row)
{
    const lm_render_job *job = row->job;
    for (uint32_t x = 0; x < job->x.shown;) {
        const int32_t under = lm_pixel_under(&job->x, x);
        const bool inside = under == job->x.origin + (int32_t)x;
        const uint32_t rest = (uint32_t)(column_end(job, under) - under + 1);
        const uint32_t count = inside ? LM_MIN(rest, job->x.shown - x) : 1;
        if (lm_pixel_filter(job, x, row->y) == LM_FILTER_COPY) {
            copy(row, x, (stretch){under, under + (int32_t)count - 1});
        } else {
            filter(row, x, count);
        }
        x += count;
    }
}

size_t lm_render_scratch_bytes(const lm_render_job *job)
{
    const size_t read = (size_t)(job->x.last - first_tap(job)) + 1;
    return (LM_MAX(read, job->x.shown) + MARGIN + BLOCK) * sizeof(lm_sums);
}

void lm_render(const lm_render_job *job, const lm_render_cell *cells, void *scratch,
               uint8_t *output)
{
    output_row row = {.job = job, .cells = cells, .scratch = scratch};
    for (row.y = 0; row.y < job->output.height; row.y++) {
        row.pixels = output + row.y * lm_layout_pitch(&job->output);
        const uint32_t shown = row.y < job->y.shown ? job->x.shown : 0;
        if (shown > 0 && (job->filter == LM_FILTER_SHIFT || job->filter == LM_FILTER_AREA)) {
            filter(&row, 0, shown);
        } else if (shown > 0) {
            render_cell_by_cell(&row);
        }
        pad(&row, shown, job->output.width - shown);
    }
}
