/* What the lanes share: the device, its budget, the queue of jobs and the slabs of cached cells. */
#include "base/log.h"
#include "tiles/engine/state.h"

#define FIRST_SLAB (256 * LM_MIB)
#define LARGEST_LANE_HOST (1024 * LM_MIB)
#define LARGEST_LANE_DEVICE (8192 * LM_MIB)

/* Seconds before a slab that the device refused is asked for again. */
static const double SLAB_REST = 5.0;

/* Small budgets are better spent on fewer lanes with room for real batches. */
static size_t count_lanes(size_t host, size_t device)
{
    const size_t lanes = LM_MIN(host / (16 * LM_MIB), device / (64 * LM_MIB));
    return LM_MIN(LM_MAX(lanes, 1), LM_LANES);
}

bool lm_gpu_open(lm_engine *engine, lm_error *error)
{
    lm_gpu *gpu = &engine->gpu;
    gpu->cuda = lm_cuda_open(engine->budget, engine->settings.gpu_memory, error);
    if (!gpu->cuda) {
        return false;
    }
    const size_t all = lm_budget_limit(lm_cuda_device_budget(gpu->cuda));
    const size_t host = lm_budget_limit(engine->budget) / LM_SHARE_LANES;
    const size_t device = all / 8 * LM_LANES_EIGHTHS, lanes = count_lanes(host, device);
    const lm_cuda_cost limit = {LM_MIN(host / lanes, LARGEST_LANE_HOST),
                                LM_MIN(device / lanes, LARGEST_LANE_DEVICE)};
    gpu->slab_limit = all - lanes * limit.device;
    for (size_t i = 0; i < lanes; i++) {
        lm_lane *lane = lm_lane_start(engine, limit, error);
        lm_engine_lock(engine);
        gpu->lanes[gpu->lane_count] = lane;
        gpu->lane_count += lane != NULL;
        lm_engine_unlock(engine);
    }
    if (gpu->lane_count == 0) {
        lm_gpu_close(engine);
        return false;
    }
    lm_engine_lock(engine);
    lm_gpu_grow_cache(engine);
    lm_engine_unlock(engine);
    return true;
}

void lm_gpu_join(lm_engine *engine)
{
    for (size_t i = 0; i < engine->gpu.lane_count; i++) {
        lm_lane_join(engine->gpu.lanes[i]);
    }
}

void lm_gpu_close(lm_engine *engine)
{
    lm_gpu *gpu = &engine->gpu;
    const lm_slabs *slabs = &engine->cells.slabs;
    if (!gpu->cuda) {
        return;
    }
    for (const lm_slab *slab = slabs->slabs; slab < slabs->slabs + slabs->count; slab++) {
        lm_cuda_free(gpu->cuda, slab->start.address,
                     (size_t)(slab->end.address - slab->start.address));
    }
    lm_cuda_close(gpu->cuda);
    gpu->cuda = NULL;
}

void lm_gpu_enqueue(lm_gpu *gpu, lm_job *job)
{
    lm_list_append(&gpu->jobs.ranks[job->rank], &job->link);
    lm_work_add(&gpu->work, &job->work);
}

void lm_gpu_dequeue(lm_gpu *gpu, lm_job *job)
{
    lm_list_remove(&gpu->jobs.ranks[job->rank], &job->link);
    lm_work_subtract(&gpu->work, &job->work);
}

/* Reading ahead leaves lanes free for real requests, and waits until its group has been read. */
bool lm_gpu_wants_lane(const lm_engine *engine)
{
    const lm_gpu *gpu = &engine->gpu;
    const size_t ahead = gpu->jobs.ranks[LM_RANK_AHEAD].count;
    if (engine->stopped || gpu->fault.code != LM_OK || lm_queue_length(&gpu->jobs) > ahead) {
        return true;
    }
    const size_t free_lanes = gpu->lane_count - gpu->busy_lanes;
    return ahead > 0 && gpu->ahead_lanes < LM_AHEAD_LANES &&
           (free_lanes > 1 || gpu->busy_lanes == 0) &&
           (engine->unread_ahead == 0 || ahead >= LM_BATCH_AHEAD_JOBS);
}

/* The cache doubles when the waiting jobs would nearly fill it, so it allocates only a few times.
 */
void lm_gpu_grow_cache(lm_engine *engine)
{
    lm_gpu *gpu = &engine->gpu;
    lm_slabs *slabs = &engine->cells.slabs;
    const size_t size =
        LM_MIN(LM_MAX(slabs->capacity, FIRST_SLAB), gpu->slab_limit - slabs->capacity) / 4096 *
        4096;
    if (size == 0 || gpu->growing || slabs->count == LM_MAX_SLABS ||
        slabs->used + gpu->work.cell_bytes < slabs->capacity - slabs->capacity / 8 ||
        lm_now() < gpu->slabs_rest_until) {
        return;
    }
    gpu->growing = true;
    lm_engine_unlock(engine);
    uint8_t *address = lm_cuda_allocate(gpu->cuda, size);
    lm_engine_lock(engine);
    gpu->growing = false;
    if (address) {
        lm_slabs_add(slabs, address, size);
    } else {
        gpu->slabs_rest_until = lm_now() + SLAB_REST;
    }
}

/* Jobs that pin cells on the device find out when they are routed next, and start again. */
void lm_gpu_fail(lm_engine *engine, const lm_error *error)
{
    lm_gpu *gpu = &engine->gpu;
    if (gpu->fault.code != LM_OK) {
        return;
    }
    gpu->fault = *error;
    engine->counts.device_faults++;
    lm_cells_evict(&engine->cells, LM_SHELF_DEVICE, SIZE_MAX);
    for (lm_list *queue = gpu->jobs.ranks; queue < gpu->jobs.ranks + LM_RANK_COUNT; queue++) {
        while (queue->first) {
            lm_job *job = lm_job_of(queue->first);
            lm_gpu_dequeue(gpu, job);
            lm_graph_advance(engine, job);
        }
    }
    lm_engine_unlock(engine);
    lm_log(LM_LOG_ERROR, "the GPU failed, so the CPU takes over: %s", error->message);
    lm_engine_lock(engine);
}
