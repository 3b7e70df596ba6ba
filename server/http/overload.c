/* Which of the waiting requests are started, dropped or refused. */
#include "base/clock.h"
#include "server/http/state.h"

enum {
    BUSY_TICK_MS = 20,
    IDLE_TICK_MS = 1000,
};

/* Seconds. Few clients leave sooner, and asking costs a system call. */
static const double WORTH_ASKING = 0.01;

static const char *proxy_word(const lm_request *request)
{
    const char *name = request->settings->proxy_header;
    const char *list = name ? lm_request_header(request, name) : NULL;
    if (!list) {
        return NULL;
    }
    /* A proxy appends the address that it saw. Whatever stands before is the client's own word. */
    const char *comma = strrchr(list, ',');
    return comma ? comma + 1 + strspn(comma + 1, " \t") : list;
}

const char *lm_request_address(const lm_request *request)
{
    const char *word = proxy_word(request);
    return word ? word : lm_connection_of(request->connection)->address;
}

static uint8_t client_of(const lm_parked *parked)
{
    const char *word = proxy_word(&parked->request);
    const lm_token *token = parked->request.grant.token;
    const size_t rank = token ? (size_t)(token - parked->request.settings->tokens.all) + 1 : 0;
    return (uint8_t)((word ? lm_client_of(word) : parked->connection->client) + rank);
}

static void turn_away(lm_parked *parked, unsigned status, const char *message)
{
    lm_error error;
    lm_error_set(&error, LM_ERROR_BUSY, "%s", message);
    parked->request.refusal = status;
    lm_request_fail(&parked->request, &error);
    lm_parked_resume(parked);
}

bool lm_parked_drop_if_deserted(lm_parked *parked, double now)
{
    if (now - parked->request.arrived < WORTH_ASKING ||
        !lm_connection_is_deserted(parked->connection)) {
        return false;
    }
    atomic_fetch_add_explicit(&parked->request.http->deserted, 1, memory_order_relaxed);
    turn_away(parked, LM_CLIENT_CLOSED_REQUEST, "the client closed the connection");
    return true;
}

static void admit(lm_gate *gate, double now)
{
    for (lm_pass *pass; (pass = lm_gate_admit(gate, now));) {
        lm_parked *parked = lm_parked_with(&pass->ticket);
        if (lm_parked_drop_if_deserted(parked, now)) {
            lm_gate_cancel(gate, pass);
        } else {
            parked->gate = gate;
            lm_parked_start(parked);
        }
    }
}

void lm_parked_queue(lm_parked *parked, double now)
{
    lm_parked_suspend(parked);
    parked->pass.ticket.client = client_of(parked);
    if (parked->request.need == LM_NEEDS_BULK) {
        lm_bulk_queue(parked, now);
        return;
    }
    lm_station *station = parked->station;
    lm_gate *gate = parked->request.need == LM_NEEDS_VIEW ? &station->views : &station->tasks;
    lm_line_join(&gate->line, &parked->pass.ticket, now);
    admit(gate, now);
}

void lm_parked_leave(lm_parked *parked, double now)
{
    lm_gate *gate = parked->gate;
    if (gate) {
        parked->gate = NULL;
        lm_gate_leave(gate, &parked->pass, now);
        admit(gate, now);
    }
}

static size_t count_queued(lm_station *station)
{
    const size_t queued = station->views.line.by_age.count + station->tasks.line.by_age.count;
    atomic_store_explicit(&station->queued, queued, memory_order_relaxed);
    return queued;
}

size_t lm_http_queued(const lm_http *http)
{
    size_t queued = 0;
    for (uint32_t i = 0; i < http->station_count; i++) {
        queued += atomic_load_explicit(&http->stations[i].queued, memory_order_relaxed);
    }
    return queued;
}

/* A burst from one viewer is worth waiting for. A long queue is overload, and those in it are
 * better told soon. */
static double patience(const lm_settings *settings, size_t queued)
{
    const double longest = settings->queue_seconds;
    return queued > settings->queue_length ? LM_MIN(settings->overload_ms * 1e-3, longest)
                                           : longest;
}

static bool expire(lm_http *http, lm_ticket *ticket)
{
    if (ticket) {
        atomic_fetch_add_explicit(&http->expired, 1, memory_order_relaxed);
        turn_away(lm_parked_with(ticket), 0, "the server is overloaded; try again");
    }
    return ticket != NULL;
}

static void tend(lm_station *station, lm_gate *gate, double now)
{
    lm_http *http = station->http;
    admit(gate, now);
    while (count_queued(station) > 0 &&
           expire(http, lm_line_expire(&gate->line,
                                       now - patience(http->settings, lm_http_queued(http))))) {
    }
}

/* Returns whether any are left. */
static bool tend_bulk(lm_http *http, double now)
{
    size_t queued;
    while ((queued = atomic_load(&http->bulk.queued)) > 0 &&
           expire(http, lm_bulk_expire(&http->bulk, now - patience(http->settings, queued)))) {
    }
    return queued > 0;
}

int lm_station_tick(void *context)
{
    lm_station *station = context;
    const double now = lm_now();
    lm_connections_sweep(&station->connections, now);
    tend(station, &station->tasks, now);
    tend(station, &station->views, now);
    if (tend_bulk(station->http, now) || count_queued(station) > 0) {
        return BUSY_TICK_MS;
    }
    return station->connections.all.count > 0 ? IDLE_TICK_MS : -1;
}
