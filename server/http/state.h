/* The HTTP server's insides, shared by its files. */
#ifndef LM_SERVER_HTTP_STATE_H
#define LM_SERVER_HTTP_STATE_H

#include "server/http/connection.h"
#include "server/http/gate.h"
#include "server/http/http.h"
#include "server/http/loop.h"
#include "server/http/share.h"
#include "server/http/tally.h"

#include <semaphore.h>

/* An HTTP thread, and what only it changes. */
typedef struct {
    lm_http *http;
    lm_loop loop;
    lm_connections connections;
    lm_gate views, tasks;
    atomic_size_t queued; /* at both, when it last looked */
    atomic_uint sending;  /* replies that are not all written yet */
    bool overloaded;
    lm_tally tally;
} lm_station;

typedef struct {
    pthread_mutex_t lock;
    lm_line line;
    atomic_size_t queued;
    atomic_uint threads;
} lm_bulk_pool;

struct lm_http {
    const lm_service *service;
    const lm_settings *settings;
    const lm_listener *listener;
    lm_handler *handler;
    bool checks_host;
    int access_log;        /* or -1 */
    double started_at;     /* as a Unix time */
    atomic_bool stopping;  /* each connection ends after its next reply */
    atomic_bool stopped;   /* nothing more may be parked */
    atomic_uint parked;    /* requests on the heap */
    atomic_uint suspended; /* connections that are yet to be resumed */
    _Atomic uint64_t deserted, expired;
    lm_share bodies, replies; /* of POSTs, and of bulk requests */
    lm_bulk_pool bulk;
    uint32_t station_count, started;
    lm_station stations[];
};

/* A bulk reply on its way. The handler and the connection take turns at it. */
typedef struct {
    uint8_t *buffer;
    size_t capacity, filled, sent;
    bool flowing; /* the headers have been handed over */
    bool ended, failed, deserted;
    sem_t turn; /* the handler's */
} lm_stream;

/* A request that outlives the call that brought it. Its connection is suspended whenever another
 * thread has it, so one thread has it at a time. */
typedef struct {
    lm_request request;
    lm_station *station;
    lm_connection *connection;
    lm_pass pass;
    lm_gate *gate; /* that it is inside */
    bool receiving, retried;
    size_t body_capacity;
    lm_stream stream;
} lm_parked;

static inline lm_parked *lm_parked_of(const lm_request *request)
{
    return LM_OWNER(request, lm_parked, request);
}

static inline lm_parked *lm_parked_with(const lm_ticket *ticket)
{
    return LM_OWNER(ticket, lm_parked, pass.ticket);
}

/* exchange.c: libmicrohttpd's calls for a request. Their context is the station. */
void *lm_on_target(void *context, const char *target, struct MHD_Connection *connection);
enum MHD_Result lm_on_request(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state);
void lm_on_completed(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode code);

/* work.c */
/* Runs the handler from its start. False only for a real error, and not where it stopped to get
 * another thread. */
bool lm_request_run(lm_request *request, lm_error *error);
/* Makes the error the reply. */
void lm_request_fail(lm_request *request, const lm_error *error);
/* The same, except that a file that changed under the request gets one more try. */
void lm_parked_fail(lm_parked *parked, const lm_error *error);
lm_parked *lm_park(const lm_request *request, lm_station *station, lm_error *error);
void lm_parked_free(lm_parked *parked);
void lm_parked_suspend(lm_parked *parked);
/* From any thread. The connection's thread may free the request at once. */
void lm_parked_resume(lm_parked *parked);
/* Starts what the request needs of the engine. */
void lm_parked_start(lm_parked *parked);

/* overload.c */
/* Suspends the request, and queues it for what it needs. */
void lm_parked_queue(lm_parked *parked, double now);
/* Fails if the server is overloaded and the request would only wait to be refused. */
bool lm_station_has_time(lm_station *station, const lm_request *request, lm_error *error);
/* Gives up its place inside a gate, if it has one. */
void lm_parked_leave(lm_parked *parked, double now);
/* Answers a request whose client left while it was queued, and returns whether it did. */
bool lm_parked_drop_if_deserted(lm_parked *parked, double now);
lm_loop_tick lm_station_tick;
size_t lm_http_queued(const lm_http *http);
/* The client's address: a proxy's word for it where that is configured, else the peer's. */
const char *lm_request_address(const lm_request *request);

/* body.c. After a failure the request has its reply, and the rest of its body is thrown away. */
void lm_body_begin(lm_parked *parked);
void lm_body_append(lm_parked *parked, const char *bytes, size_t size);
void lm_body_free(lm_parked *parked);

/* bulk.c */
void lm_bulk_queue(lm_parked *parked, double now);
/* Takes a request that was queued before `moment`, or returns NULL. */
lm_ticket *lm_bulk_expire(lm_bulk_pool *pool, double moment);

/* stream.c */
/* Ends a bulk handler's turn for good. `error` is NULL if it succeeded. */
void lm_stream_end(lm_parked *parked, const lm_error *error);
/* The connection is done with the request. True if the handler still runs, and will free it. */
bool lm_stream_desert(lm_parked *parked);
void lm_stream_free(lm_parked *parked);

/* record.c */
void lm_record_reply(const lm_request *request, double seconds);
void lm_record_failure(const lm_request *request, const lm_error *error);

#endif
