/* The workers: one pool for every stage that runs on the host. */
#include "tiles/engine/state.h"

#include <stdlib.h>

typedef struct {
    lm_link link;
    void (*run)(void *context);
    void *context;
} deferred_task;

bool lm_engine_defer(lm_engine *engine, void (*task)(void *context), void *context, lm_error *error)
{
    deferred_task *deferred = malloc(sizeof *deferred);
    if (!deferred) {
        return lm_fail_memory(error);
    }
    *deferred = (deferred_task){.run = task, .context = context};
    lm_engine_lock(engine);
    lm_list_append(&engine->deferred, &deferred->link);
    engine->tasks++;
    lm_engine_unlock(engine);
    return true;
}

static bool deferred_step(lm_engine *engine)
{
    deferred_task *task = LM_OWNER(lm_list_pop(&engine->deferred), deferred_task, link);
    if (!task) {
        return false;
    }
    lm_engine_unlock(engine);
    task->run(task->context);
    free(task);
    lm_engine_lock(engine);
    engine->tasks--;
    return true;
}

/* A view whose cells have been read does not wait for the reads of a region, which may be
 * thousands. As in a queue, those keep every eighth turn. */
static bool urgent_step(lm_engine *engine)
{
    const bool renders = engine->renders.ranks[LM_RANK_VIEW].count > 0;
    if ((!renders && engine->decodes.ranks[LM_RANK_VIEW].count == 0) ||
        engine->reads.ranks[LM_RANK_VIEW].count > 0 ||
        ++engine->urgent_turns % LM_HUMBLE_TURN == 0) {
        return false;
    }
    return renders ? lm_render_step(engine) : lm_decode_step(engine);
}

/* Short steps that answer clients or feed the GPU come before long ones. */
static lm_worker_step *const STEPS[] = {
    lm_deliver_step, deferred_step,  lm_retry_step,  lm_admit_step, urgent_step,
    lm_read_step,    lm_render_step, lm_decode_step, lm_ahead_step,
};

static size_t groups(size_t items, size_t group)
{
    return (items + group - 1) / group;
}

size_t lm_workers_wanted(const lm_engine *engine)
{
    const lm_admission *admission = &engine->admission;
    const bool starved = admission->starving > 0 && !admission->retrying &&
                         (admission->retry_due || !admission->has_timekeeper);
    return groups(engine->gpu.undelivered, LM_DELIVERY_GROUP) + engine->deferred.count + starved +
           groups(lm_queue_length(&engine->arrivals), LM_ADMIT_GROUP) +
           groups(lm_queue_length(&engine->reads), LM_READ_GROUP_MIN) +
           lm_queue_length(&engine->renders) + lm_queue_length(&engine->decodes) +
           lm_ahead_ready(engine);
}

/* Memory also comes back from clients and the catalog, which tell nobody, so while jobs starve one
 * idle worker looks again every moment. */
static void rest(lm_thread *thread)
{
    lm_engine *engine = thread->engine;
    lm_admission *admission = &engine->admission;
    if (engine->stopping) {
        pthread_cond_broadcast(&engine->changed);
    }
    if (admission->starving == 0 || admission->has_timekeeper) {
        lm_thread_sleep(thread, &engine->crew, 0);
        return;
    }
    admission->has_timekeeper = true;
    lm_thread_sleep(thread, &engine->crew, LM_MEMORY_RETRY);
    admission->has_timekeeper = false;
    admission->retry_due = true;
}

void *lm_worker_run(void *thread)
{
    lm_engine *engine = ((lm_thread *)thread)->engine;
    pthread_setname_np(pthread_self(), "lamella-worker");
    lm_engine_lock(engine);
    while (!engine->stopped) {
        size_t step = 0;
        while (step < LM_COUNT(STEPS) && !STEPS[step](engine)) {
            step++;
        }
        if (step == LM_COUNT(STEPS)) {
            rest(thread);
        }
    }
    lm_engine_unlock(engine);
    return NULL;
}
