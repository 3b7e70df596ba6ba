/* The graph of jobs and the cells that they wait for. */
#include "tiles/engine/state.h"

static bool is_pending(const lm_cell *cell)
{
    return cell->state != LM_CELL_READY && cell->state != LM_CELL_FAILED;
}

/* A job that is bound to the host replaces a cell that lies on the device. */
static lm_cell *find_usable(lm_engine *engine, const lm_use *use)
{
    lm_cell *cell = lm_cells_find(&engine->cells, use->spare);
    if (cell && use->job->on_host && cell->berth.address) {
        lm_cells_pin(&engine->cells, cell);
        lm_cells_unlist(&engine->cells, cell);
        lm_cells_unpin(&engine->cells, cell);
        return NULL;
    }
    return cell;
}

bool lm_graph_attach(lm_engine *engine, lm_use *use)
{
    lm_job *job = use->job;
    lm_cell *cell = find_usable(engine, use);
    const bool claims = !cell;
    if (claims) {
        cell = use->spare;
        use->spare = NULL;
        cell->rank = job->rank;
        lm_cells_list(&engine->cells, cell);
    }
    lm_cells_pin(&engine->cells, cell);
    cell->uses += cell->uses < UINT32_MAX;
    cell->for_host |= job->on_host;
    use->cell = cell;
    if (is_pending(cell)) {
        lm_list_append(&cell->waiters, &use->link);
        job->unready++;
        job->awaited += cell->state == LM_CELL_AWAITED;
    }
    engine->counts.cell_misses += claims;
    engine->counts.cell_hits += !claims;
    return claims;
}

static void detach(lm_engine *engine, lm_use *use)
{
    if (!use->cell) {
        return;
    }
    if (is_pending(use->cell)) {
        lm_list_remove(&use->cell->waiters, &use->link);
        use->job->unready--;
    }
    lm_cells_unpin(&engine->cells, use->cell);
    use->cell = NULL;
}

/* Sends a job back to admission, from where it takes only cells on the host. */
static void restart(lm_engine *engine, lm_job *job)
{
    for (size_t i = 0; i < job->recipe->count; i++) {
        if (!lm_job_derives(job, i)) {
            detach(engine, &job->uses[i]);
        }
    }
    job->on_host = true;
    lm_admission_repeat(engine, job);
}

void lm_graph_advance(lm_engine *engine, lm_job *job)
{
    job->waiting = false;
    if (job->admitted && job->has_more && job->unready == 0 && !lm_job_failed(job)) {
        lm_admission_take_cells(engine, job);
    }
    if (job->awaited > 0) {
        /* Even a failed job waits: those cells are being read through its image. */
        job->waiting = true;
    } else if (lm_job_failed(job)) {
        lm_list_append(&engine->renders.ranks[LM_RANK_VIEW], &job->link);
    } else if (!job->admitted) {
        lm_gather(engine, job);
    } else if (!lm_route(engine, job)) {
        restart(engine, job);
    }
}

static void stir(lm_engine *engine, lm_job *job)
{
    if (job->waiting && job->awaited == 0) {
        job->waiting = false;
        lm_list_append(&engine->stirred, &job->link);
    }
}

void lm_graph_settle(lm_engine *engine)
{
    while (engine->stirred.first) {
        lm_graph_advance(engine, lm_job_of(lm_list_pop(&engine->stirred)));
    }
}

static lm_job *waiting_job(const lm_link *link)
{
    return LM_OWNER(link, lm_use, link)->job;
}

void lm_graph_cell_parsed(lm_engine *engine, lm_cell *cell)
{
    cell->state = LM_CELL_PARSED;
    for (lm_link *link = cell->waiters.first; link; link = link->next) {
        waiting_job(link)->awaited--;
        stir(engine, waiting_job(link));
    }
}

void lm_graph_cell_returned(lm_engine *engine, lm_cell *cell, bool to_host)
{
    cell->state = LM_CELL_PARSED;
    lm_slabs_vacate(&engine->cells.slabs, &cell->berth);
    for (lm_link *link = cell->waiters.first; link; link = link->next) {
        waiting_job(link)->on_host |= to_host;
        stir(engine, waiting_job(link));
    }
}

static void release_waiters(lm_engine *engine, lm_cell *cell, const lm_error *error)
{
    while (cell->waiters.first) {
        lm_job *job = waiting_job(lm_list_pop(&cell->waiters));
        job->awaited -= cell->state == LM_CELL_AWAITED;
        job->unready--;
        if (error && !lm_job_failed(job)) {
            job->error = *error;
        }
        if (error || job->unready == 0) {
            stir(engine, job);
        }
    }
    cell->state = error ? LM_CELL_FAILED : LM_CELL_READY;
}

void lm_graph_cell_ready(lm_engine *engine, lm_cell *cell)
{
    const size_t charge = cell->pixels ? lm_cell_ready_charge(&cell->layout) : sizeof *cell;
    /* A lean cell that ends on the host after all is cached only if it can be paid for. */
    if (charge > cell->charge && lm_budget_reserve_free(engine->budget, charge - cell->charge)) {
        cell->charge = charge;
    } else if (charge > cell->charge) {
        lm_cells_unlist(&engine->cells, cell);
    }
    lm_cell_lower_charge(&engine->cells, cell, charge);
    release_waiters(engine, cell, NULL);
}

void lm_graph_cell_failed(lm_engine *engine, lm_cell *cell, const lm_error *error)
{
    engine->counts.failed_cells += cell->name.key.kind != LM_CELL_DERIVED;
    lm_cells_unlist(&engine->cells, cell);
    release_waiters(engine, cell, error);
}

void lm_graph_cell_damaged(lm_engine *engine, lm_cell *cell, lm_damage damage)
{
    lm_error error;
    lm_error_damaged_cell(&error, cell->name.key, damage);
    lm_graph_cell_failed(engine, cell, &error);
}

static void finish_target(lm_engine *engine, lm_job *job)
{
    lm_cell *cell = job->target;
    cell->pixels = job->pixels;
    cell->charge = job->charge;
    job->charge = 0;
    if (lm_job_failed(job)) {
        lm_graph_cell_failed(engine, cell, &job->error);
    } else {
        engine->counts.derived_cells++;
        lm_graph_cell_ready(engine, cell);
    }
}

void lm_graph_retire(lm_engine *engine, lm_job *job)
{
    for (size_t i = 0; job->uses && i < job->recipe->count; i++) {
        detach(engine, &job->uses[i]);
    }
    if (job->target) {
        finish_target(engine, job);
    }
    lm_gather_end(engine, job);
    if (job->admitted && engine->admission.starving > 0) {
        engine->admission.retry_due = true;
        engine->admission.progress_at = lm_now();
    }
    lm_admission_leave(engine, job);
    engine->jobs[job->rank]--;
    lm_list_append(&engine->dead_jobs, &job->link);
    if (engine->stopping) {
        pthread_cond_broadcast(&engine->changed);
    }
}
