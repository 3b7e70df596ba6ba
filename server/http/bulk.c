/* The bulk threads. One starts when there is work and room for it, and ends when there is none. */
#include "server/http/bulk.h"

#include "base/clock.h"
#include "server/http/state.h"

bool lm_request_use_bulk(lm_request *request)
{
    if (request->granted != LM_NEEDS_BULK) {
        request->need = LM_NEEDS_BULK;
    }
    return request->granted == LM_NEEDS_BULK;
}

static void unlock(lm_bulk_pool *pool)
{
    atomic_store(&pool->queued, pool->line.by_age.count);
    pthread_mutex_unlock(&pool->lock);
}

/* One client leaves a quarter of the threads to the others. */
static lm_parked *take_next(lm_http *http)
{
    const uint32_t threads = http->settings->bulk_threads;
    return lm_parked_with(lm_line_start(&http->bulk.line, threads - (threads + 2) / 4));
}

/* Returns the thread's next request, or NULL once it no longer counts. */
static lm_parked *finish(lm_http *http, const lm_ticket *ticket)
{
    pthread_mutex_lock(&http->bulk.lock);
    lm_line_finish(&http->bulk.line, ticket);
    lm_parked *next = take_next(http);
    atomic_fetch_sub(&http->bulk.threads, !next);
    unlock(&http->bulk);
    return next;
}

static void *work(void *first)
{
    for (lm_parked *parked = first; parked;) {
        lm_http *http = parked->request.http;
        const lm_ticket ticket = parked->pass.ticket;
        if (!lm_parked_drop_if_deserted(parked, lm_now())) {
            lm_error error;
            parked->request.granted = LM_NEEDS_BULK;
            lm_stream_end(parked, lm_request_run(&parked->request, &error) ? NULL : &error);
        }
        parked = finish(http, &ticket);
    }
    return NULL;
}

static void start_thread(lm_http *http, lm_parked *parked)
{
    pthread_t thread;
    while (parked && pthread_create(&thread, NULL, work, parked) != 0) {
        lm_parked *failed = parked;
        parked = finish(http, &failed->pass.ticket);
        lm_request_fail(&failed->request, &(lm_error){LM_ERROR_BUSY, "cannot start a thread"});
        lm_parked_resume(failed);
    }
    if (parked) {
        pthread_detach(thread);
    }
}

void lm_bulk_queue(lm_parked *parked, double now)
{
    lm_http *http = parked->request.http;
    lm_bulk_pool *pool = &http->bulk;
    pthread_mutex_lock(&pool->lock);
    lm_line_join(&pool->line, &parked->pass.ticket, now);
    lm_parked *next = pool->threads < http->settings->bulk_threads ? take_next(http) : NULL;
    atomic_fetch_add(&pool->threads, next != NULL);
    unlock(pool);
    start_thread(http, next);
}

lm_ticket *lm_bulk_expire(lm_bulk_pool *pool, double moment)
{
    pthread_mutex_lock(&pool->lock);
    lm_ticket *ticket = lm_line_expire(&pool->line, moment);
    unlock(pool);
    return ticket;
}
