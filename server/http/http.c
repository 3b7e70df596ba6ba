/* Starting and stopping the HTTP threads. */
#include "base/clock.h"
#include "base/cpu.h"
#include "server/http/state.h"
#include "server/http/tls.h"
#include "server/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* The narrowest that a thread's gate gets, and all gates together. */
    LEAST_WINDOW = 4,
    WINDOW_A_WORKER = 4,
    WINDOW_FOR_GPU = 1024, /* so that its batches are large from the start */
    /* Of the budget, as divisors. */
    SHARE_BODIES = 8,
    SHARE_REPLIES = 3,
    ACCESS_LOG_MODE = 0640,
};

/* The library's own decoding would cut a path at %00. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(lm_station *station, const lm_tls *tls)
{
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)station->connections.limit, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, station->connections.idle_seconds, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, LM_HEAD_BYTES, NULL},
        {tls->key.data ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, tls->key.data},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls->certificate.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)LM_TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    const unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET |
                           (tls->key.data ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, lm_on_request, station, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_NOTIFY_COMPLETED, lm_on_completed, station,
                            MHD_OPTION_NOTIFY_CONNECTION, lm_connections_notify,
                            &station->connections, MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
                            MHD_OPTION_URI_LOG_CALLBACK, lm_on_target, NULL, MHD_OPTION_END);
}

static void set_up_station(lm_http *http, uint32_t index)
{
    const lm_settings *settings = http->settings;
    const size_t workers = settings->threads ? settings->threads : lm_cpu_count();
    const size_t for_cpu = WINDOW_A_WORKER * workers + lm_service_readers(http->service);
    const size_t window = lm_engine_read_health(http->service->engine).cuda
                              ? LM_MAX(for_cpu, WINDOW_FOR_GPU)
                              : for_cpu;
    lm_station *station = &http->stations[index];
    station->http = http;
    station->connections.limit = (settings->connections + index) / http->station_count;
    station->connections.idle_seconds = settings->idle_seconds;
    station->views.window = station->views.least =
        LM_MAX(window / http->station_count, LEAST_WINDOW);
    station->tasks.window = station->tasks.least =
        LM_MAX(for_cpu / http->station_count, LEAST_WINDOW);
}

static bool start_stations(lm_http *http, lm_error *error)
{
    lm_tls tls = {0};
    bool ok = lm_tls_load(&tls, http->settings, error);
    while (ok && http->started < http->station_count) {
        lm_station *station = &http->stations[http->started];
        set_up_station(http, http->started);
        struct MHD_Daemon *daemon = start_daemon(station, &tls);
        ok = (daemon && lm_loop_start(&station->loop, daemon, lm_station_tick, station)) ||
             lm_fail(error, LM_ERROR_BUSY, "cannot start the HTTP threads: %s", strerror(errno));
        http->started += ok;
    }
    lm_tls_free(&tls);
    return ok;
}

static int open_access_log(const char *path, lm_error *error)
{
    const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, ACCESS_LOG_MODE);
    if (file < 0) {
        lm_error_set(error, LM_ERROR_IO, "access_log: %.160s: %s", path, strerror(errno));
    }
    return file;
}

void lm_http_reopen_log(lm_http *http)
{
    if (http->access_log < 0) {
        return;
    }
    lm_error error;
    const int file = open_access_log(http->settings->access_log, &error);
    if (file < 0) {
        lm_log(LM_LOG_ERROR, "%s", error.message);
        return;
    }
    dup3(file, http->access_log, O_CLOEXEC);
    close(file);
}

static void destroy(lm_http *http)
{
    for (uint32_t i = 0; i < http->started; i++) {
        lm_loop_stop(&http->stations[i].loop);
    }
    /* The last bulk thread may not have let go of it yet. */
    pthread_mutex_lock(&http->bulk.lock);
    pthread_mutex_unlock(&http->bulk.lock);
    pthread_mutex_destroy(&http->bulk.lock);
    if (http->access_log >= 0) {
        close(http->access_log);
    }
    free(http);
}

lm_http *lm_http_start(const lm_service *service, const lm_settings *settings,
                       const lm_listener *listener, lm_handler *handler, lm_error *error)
{
    const uint32_t threads = LM_MIN(settings->http_threads, settings->connections);
    lm_http *http = calloc(1, sizeof *http + threads * sizeof(lm_station));
    if (!http) {
        (void)lm_fail_memory(error);
        return NULL;
    }
    http->service = service;
    http->settings = settings;
    http->listener = listener;
    http->handler = handler;
    http->checks_host = listener->loopback || json_array_size(settings->allowed_hosts) > 0;
    http->station_count = threads;
    http->started_at = (double)time(NULL);
    const size_t memory = lm_budget_limit(service->budget);
    http->bodies = (lm_share){service->budget, .limit = memory / SHARE_BODIES};
    http->replies = (lm_share){service->budget, .limit = memory / SHARE_REPLIES};
    pthread_mutex_init(&http->bulk.lock, NULL);
    http->access_log = settings->access_log ? open_access_log(settings->access_log, error) : -1;
    if ((settings->access_log && http->access_log < 0) || !start_stations(http, error)) {
        destroy(http);
        return NULL;
    }
    return http;
}

/* A new socket takes the lowest free number, so the threads' shares stay even. */
void lm_http_add(lm_http *http, int socket)
{
    lm_loop_add(&http->stations[(uint32_t)socket % http->station_count].loop, socket);
}

/* Nothing is suspended, and no thread is started, without a parked request. */
static bool is_drained(const lm_http *http)
{
    bool sending = false;
    for (uint32_t i = 0; i < http->station_count; i++) {
        sending |= atomic_load(&http->stations[i].sending) > 0;
    }
    return !sending && atomic_load(&http->parked) == 0 && atomic_load(&http->suspended) == 0 &&
           atomic_load(&http->bulk.threads) == 0;
}

static bool drain(const lm_http *http, double deadline)
{
    bool drained;
    do {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        drained = is_drained(http);
    } while (!drained && lm_now() < deadline);
    return drained;
}

/* Requests are still taken at first. That ends, since each connection gets only one more reply. */
bool lm_http_stop(lm_http *http, double seconds)
{
    const double deadline = lm_now() + seconds;
    atomic_store(&http->stopping, true);
    drain(http, deadline);
    atomic_store(&http->stopped, true);
    const bool drained = drain(http, deadline);
    /* libmicrohttpd aborts the process if it is stopped with a connection suspended. */
    if (drained) {
        destroy(http);
    }
    return drained;
}

void lm_http_report(lm_http *http, void (*report)(void *context, const lm_metric *metric),
                    void *context)
{
    lm_tally total = {0};
    for (uint32_t i = 0; i < http->station_count; i++) {
        lm_tally_merge(&total, &http->stations[i].tally);
    }
    lm_tally_report(&total, report, context);
    static const char queued[] = "Requests that have not been started.";
    static const char dropped[] = "Requests that were dropped before any decoding.";
    const lm_metric metrics[] = {
        {"process_start_time_seconds", "When the server started, as a Unix time.", false, "",
         http->started_at},
        {"lamella_http_waiting_requests", "Requests that are queued or being worked on.", false, "",
         atomic_load(&http->suspended)},
        {"lamella_http_queued_requests", queued, false, "queue=\"engine\"",
         (double)lm_http_queued(http)},
        {"lamella_http_queued_requests", queued, false, "queue=\"bulk\"",
         (double)atomic_load(&http->bulk.queued)},
        {"lamella_http_dropped_total", dropped, true, "reason=\"overload\"",
         (double)atomic_load(&http->expired)},
        {"lamella_http_dropped_total", dropped, true, "reason=\"client_left\"",
         (double)atomic_load(&http->deserted)},
    };
    for (size_t i = 0; i < LM_COUNT(metrics); i++) {
        report(context, &metrics[i]);
    }
}
