#include "tiles/export/writer.h"

#include <stdlib.h>

typedef struct {
    const lm_writer *writer;
    const lm_destination *destination;
    void *state;
} writing;

static bool take_row(void *context, const uint8_t *row, uint32_t y, lm_error *error)
{
    const writing *write = context;
    const lm_destination *destination = write->destination;
    return write->writer->write_row(write->state, row, y, error) &&
           (!destination->progress || destination->progress(destination->context, y + 1, error));
}

bool lm_write_cutout(lm_engine *engine, const lm_cutout *cutout, const lm_writer *writer,
                     const lm_destination *destination, lm_error *error)
{
    writing write = {writer, destination, calloc(1, writer->state_size)};
    if (!write.state) {
        return lm_fail_memory(error);
    }
    const bool done = writer->begin(write.state, cutout, destination, error) &&
                      lm_cutout_read(engine, cutout, take_row, &write, error);
    if (writer->destroy) {
        writer->destroy(write.state);
    }
    free(write.state);
    return done;
}

bool lm_write_plain_row(void *context, const uint8_t *row, uint32_t y, lm_error *error)
{
    (void)y;
    const lm_plain_rows *rows = context;
    return fwrite(row, 1, rows->pitch, rows->file) == rows->pitch || lm_fail_write(error);
}
