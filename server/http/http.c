#include "server/http/http.h"

#include "base/clock.h"
#include "server/http/access.h"
#include "server/log.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Holds a request's line and headers. The library clears all of it after every request. */
    CONNECTION_BYTES = 16 << 10,
    MAX_PATH = 3 * PATH_MAX, /* percent-encoded */
    STATUS_COUNT = 600,
};

struct lm_http {
    const lm_service *service;
    const lm_settings *settings;
    lm_handler *handler;
    bool checks_host;
    atomic_bool stopping;
    _Atomic uint64_t responses[STATUS_COUNT];
    atomic_uint suspended; /* connections that wait for the engine */
    atomic_uint parked;    /* those, and the ones whose answer is still being sent */
    uint32_t loop_count;
    lm_loop loops[];
};

/* A request's state between libmicrohttpd's calls, unless it is parked. */
static char headers_seen;

static void release_image(lm_request *request)
{
    if (request->image) {
        lm_image_release(request->image);
        request->image = NULL;
    }
}

static void fail(lm_request *request, const lm_error *error)
{
    request->need = LM_NEEDS_NOTHING;
    lm_reply_error(&request->reply, error);
    const unsigned status = request->reply.status;
    const bool is_ours = status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    if ((is_ours || (status != MHD_HTTP_BAD_REQUEST && status != MHD_HTTP_NOT_FOUND)) &&
        lm_log_has_room()) {
        lm_log(is_ours ? LM_LOG_ERROR : LM_LOG_WARNING, "%u %.600s: %s", status, request->url,
               error->message);
    }
}

/* False only for a real error, and not where the handler stopped to get a worker. */
static bool run_handler(lm_request *request, lm_error *error)
{
    char path[MAX_PATH];
    release_image(request);
    lm_reply_drop(&request->reply);
    request->need = LM_NEEDS_NOTHING;
    if (!lm_url_decode(request->url, path, sizeof path, error)) {
        lm_error_prefix(error, "path");
        return false;
    }
    return request->http->handler(request, path, error) || request->need == LM_NEEDS_WORKER;
}

/* The connection's thread may free the request as soon as it is resumed. */
static void resume(lm_request *request)
{
    lm_http *http = request->http;
    release_image(request);
    lm_loop_resume(request->loop, request->connection);
    atomic_fetch_sub(&http->suspended, 1);
}

static void run_on_worker(void *context);

static void move_to_worker(lm_request *request)
{
    lm_error error;
    request->on_worker = true;
    if (!lm_engine_defer(request->service->engine, run_on_worker, request, &error)) {
        fail(request, &error);
        resume(request);
    }
}

/* A file that changed under a request gets one more try, from the look-up on. */
static void retry_or_fail(lm_request *request, const lm_error *error)
{
    const bool changed = error->code == LM_ERROR_CHANGED;
    if (changed && request->image) {
        lm_catalog_forget(request->service->catalog, request->image);
    }
    if (changed && !request->retried) {
        request->retried = true;
        move_to_worker(request);
    } else {
        fail(request, error);
        resume(request);
    }
}

static void take_view(void *context, const lm_response *picture, const lm_error *error)
{
    lm_request *request = context;
    if (picture) {
        lm_reply_picture(&request->reply, picture);
        resume(request);
    } else {
        retry_or_fail(request, error);
    }
}

static void submit_view(lm_request *request)
{
    /* The answer may come, and free the request, before the engine returns. */
    const lm_image *image = request->image;
    const lm_view view = request->view;
    lm_image_retain(image);
    lm_engine_submit(request->service->engine, image, &view, take_view, request);
    lm_image_release(image);
}

static void run_on_worker(void *context)
{
    lm_request *request = context;
    lm_error error;
    if (!run_handler(request, &error)) {
        retry_or_fail(request, &error);
    } else if (request->need == LM_NEEDS_VIEW) {
        submit_view(request);
    } else {
        resume(request);
    }
}

/* Moves the request to the heap, suspends its connection and starts its work. */
static bool park(const lm_request *request, void **state, lm_error *error)
{
    lm_http *http = request->http;
    /* Counted before the check, so that lm_http_stop either waits for it or has refused it. */
    atomic_fetch_add(&http->suspended, 1);
    const bool stopping = atomic_load(&http->stopping);
    lm_request *parked = stopping ? NULL : malloc(sizeof *parked);
    if (!parked) {
        atomic_fetch_sub(&http->suspended, 1);
        return stopping ? lm_fail(error, LM_ERROR_BUSY, "the server is stopping")
                        : lm_fail_memory(error);
    }
    atomic_fetch_add(&http->parked, 1);
    *parked = *request;
    *state = parked;
    MHD_suspend_connection(parked->connection);
    if (parked->need == LM_NEEDS_VIEW) {
        submit_view(parked);
    } else {
        move_to_worker(parked);
    }
    return true;
}

static enum MHD_Result send_reply(lm_request *request)
{
    lm_http *http = request->http;
    const unsigned status = request->reply.status;
    release_image(request);
    atomic_fetch_add_explicit(&http->responses[status], 1, memory_order_relaxed);
    if (http->settings->log_requests) {
        lm_log(LM_LOG_INFO, "%u %.16s %.600s %zu", status, request->method, request->url,
               request->reply.size);
    }
    return lm_reply_send(&request->reply, request->connection, http->settings);
}

static bool check_host(const lm_request *request, lm_error *error)
{
    if (!request->http->checks_host) {
        return true;
    }
    /* Browsers, which are what the check is for, always send one. */
    const char *host = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "Host");
    return !host || lm_host_allowed(request->http->settings, host) ||
           lm_fail(error, LM_ERROR_FORBIDDEN, "the host \"%.100s\" is not in allowed_hosts", host);
}

static enum MHD_Result answer(lm_request *request, void **state)
{
    lm_error error;
    bool ok = check_host(request, &error);
    if (ok && strcmp(request->method, MHD_HTTP_METHOD_OPTIONS) == 0) {
        request->reply.status = MHD_HTTP_NO_CONTENT;
    } else if (ok) {
        ok = run_handler(request, &error);
    }
    if (ok && request->need != LM_NEEDS_NOTHING) {
        if (park(request, state, &error)) {
            return MHD_YES;
        }
        ok = false;
    }
    if (!ok) {
        fail(request, &error);
    }
    return send_reply(request);
}

static bool is_served_method(const char *method)
{
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0 ||
           strcmp(method, MHD_HTTP_METHOD_OPTIONS) == 0;
}

static enum MHD_Result refuse(lm_request *request, unsigned status, const char *message)
{
    lm_error error;
    lm_error_set(&error, LM_ERROR_ARGUMENT, "%s", message);
    lm_reply_error(&request->reply, &error);
    request->reply.status = status;
    return send_reply(request);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    (void)version;
    (void)upload;
    if (*state && *state != &headers_seen) {
        return send_reply(*state);
    }
    /* An answer to the first call closes the connection, which suits only a refusal. */
    if (*upload_size > 0 || (!*state && is_served_method(method))) {
        *upload_size = 0;
        *state = &headers_seen;
        return MHD_YES;
    }
    lm_loop *loop = context;
    lm_http *http = loop->owner;
    lm_request request = {.http = http,
                          .loop = loop,
                          .service = http->service,
                          .connection = connection,
                          .method = method,
                          .url = url};
    return *state ? answer(&request, state)
                  : refuse(&request, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET or HEAD");
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)connection;
    (void)code;
    if (*state && *state != &headers_seen) {
        lm_request *request = *state;
        lm_reply_drop(&request->reply);
        free(request);
        atomic_fetch_sub(&((lm_http *)context)->parked, 1);
    }
    *state = NULL;
}

/* The library's own decoding would cut a path at %00. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

static bool start_loop(lm_http *http, uint32_t connections)
{
    lm_loop *loop = &http->loops[http->loop_count];
    loop->owner = http;
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, connections, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, http->settings->idle_seconds, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
        on_request, loop, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
        http, MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL, MHD_OPTION_END);
    const bool started = daemon && lm_loop_start(loop, daemon);
    http->loop_count += started;
    return started;
}

static void destroy(lm_http *http)
{
    for (uint32_t i = 0; i < http->loop_count; i++) {
        lm_loop_stop(&http->loops[i]);
    }
    free(http);
}

lm_http *lm_http_start(const lm_service *service, const lm_settings *settings, bool loopback,
                       lm_handler *handler, lm_error *error)
{
    const uint32_t threads = LM_MIN(settings->http_threads, settings->connections);
    lm_http *http = calloc(1, sizeof *http + threads * sizeof(lm_loop));
    if (!http) {
        (void)lm_fail_memory(error);
        return NULL;
    }
    http->service = service;
    http->settings = settings;
    http->handler = handler;
    http->checks_host = loopback || json_array_size(settings->allowed_hosts) > 0;
    for (uint32_t i = 0; i < threads; i++) {
        if (!start_loop(http, (settings->connections + i) / threads)) {
            lm_error_set(error, LM_ERROR_BUSY, "cannot start the HTTP threads: %s",
                         strerror(errno));
            destroy(http);
            return NULL;
        }
    }
    return http;
}

/* A new socket takes the lowest free number, so the threads' shares stay even. */
void lm_http_add(lm_http *http, int socket)
{
    lm_loop_add(&http->loops[(uint32_t)socket % http->loop_count], socket);
}

bool lm_http_stop(lm_http *http, double seconds)
{
    atomic_store(&http->stopping, true);
    const double deadline = lm_now() + seconds;
    bool idle = false;
    do {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        idle = idle || atomic_load(&http->suspended) == 0;
    } while ((!idle || atomic_load(&http->parked) > 0) && lm_now() < deadline);
    /* libmicrohttpd aborts the process if it is stopped with a connection suspended. */
    if (idle) {
        destroy(http);
    }
    return idle;
}

void lm_http_report(lm_http *http, void (*report)(void *context, const lm_metric *metric),
                    void *context)
{
    for (unsigned status = 0; status < STATUS_COUNT; status++) {
        const uint64_t count = atomic_load_explicit(&http->responses[status], memory_order_relaxed);
        if (count > 0 || status == MHD_HTTP_OK) {
            char labels[24];
            snprintf(labels, sizeof labels, "status=\"%u\"", status);
            report(context, &(lm_metric){"lamella_http_responses_total", "HTTP responses.", true,
                                         labels, (double)count});
        }
    }
    report(context,
           &(lm_metric){"lamella_http_waiting_requests", "Requests that wait for the engine.",
                        false, "", atomic_load(&http->suspended)});
}
