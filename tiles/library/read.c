/* Reads regions into the caller's buffers. */
#include "tiles/library/errors.h"
#include "tiles/library/fulfil.h"

#include <stdlib.h>

static void prepare(lm_task *task, const lamella_region *region, const lamella_buffer *buffer)
{
    lm_target target;
    if (lm_order_shape(region, &task->order, &task->error) &&
        lm_target_make(buffer, &task->order.layout, &target, &task->error)) {
        task->target = target;
        lm_order_locate(region, &task->order, &task->error);
    }
}

static bool run(lm_task *tasks, const lamella_region *regions, const lamella_buffer *buffers,
                size_t count, lm_error *error)
{
    for (size_t i = 0; i < count; i++) {
        prepare(&tasks[i], regions ? &regions[i] : NULL, buffers ? &buffers[i] : NULL);
    }
    if (!lm_runtime_enter(lm_tasks_need(tasks, count), error)) {
        return false;
    }
    lm_fulfil(tasks, count);
    lm_runtime_leave();
    return true;
}

size_t lamella_read_many(const lamella_region *regions, const lamella_buffer *buffers, size_t count,
                         lamella_error *errors)
{
    if (count == 0) {
        return 0;
    }
    lm_error common;
    lm_task *tasks = calloc(count, sizeof *tasks);
    const bool ran = tasks ? run(tasks, regions, buffers, count, &common) : lm_fail_memory(&common);
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        const lm_error *outcome = ran ? &tasks[i].error : &common;
        failed += outcome->code != LM_OK;
        lm_publish_error(errors ? &errors[i] : NULL, outcome);
    }
    free(tasks);
    return failed;
}

bool lamella_read(const lamella_region *region, const lamella_buffer *buffer, lamella_error *error)
{
    return lamella_read_many(region, buffer, 1, error) == 0;
}
