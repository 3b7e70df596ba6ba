/* Which of the waiting requests are started, dropped or refused. */
#include "base/clock.h"
#include "server/http/state.h"

#include <strings.h>

enum {
    BUSY_TICK_MS = 20,
    IDLE_TICK_MS = 1000,
};

/* Seconds. Few clients leave sooner, and asking costs a system call. */
static const double WORTH_ASKING = 0.01;

/* Of the time that a request may wait under overload. The rest allows for a wrong guess. */
static const double PLANNED_WAIT = 0.6;

static const char OVERLOADED[] = "the server is overloaded; try again";

typedef struct {
    const char *name, *value;
} header;

static enum MHD_Result keep_last(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    header *wanted = context;
    wanted->value = strcasecmp(name, wanted->name) == 0 ? value : wanted->value;
    return MHD_YES;
}

/* A proxy appends the address that it saw, to the list or as a line of its own. Whatever stands
 * before is the client's own word. */
static const char *proxy_word(const lm_request *request)
{
    header last = {request->settings->proxy_header, NULL};
    if (last.name) {
        MHD_get_connection_values(request->connection, MHD_HEADER_KIND, keep_last, &last);
    }
    const char *comma = last.value ? strrchr(last.value, ',') : NULL;
    return comma ? comma + 1 + strspn(comma + 1, " \t") : last.value;
}

const char *lm_request_address(const lm_request *request)
{
    const char *word = proxy_word(request);
    return word ? word : lm_connection_of(request->connection)->address;
}

static uint8_t client_of(const lm_request *request)
{
    const char *word = proxy_word(request);
    const lm_token *token = request->grant.token;
    const size_t rank = token ? (size_t)(token - request->settings->tokens.all) + 1 : 0;
    return (uint8_t)((word ? lm_client_of(word) : lm_connection_of(request->connection)->client) +
                     rank);
}

static lm_gate *gate_for(lm_station *station, const lm_request *request)
{
    return request->need == LM_NEEDS_VIEW ? &station->views : &station->tasks;
}

static void turn_away(lm_parked *parked, unsigned status, const char *message)
{
    lm_error error;
    lm_error_set(&error, LM_ERROR_BUSY, "%s", message);
    parked->request.refusal = status;
    lm_request_fail(&parked->request, &error);
    lm_parked_resume(parked);
}

static void drop(lm_parked *parked)
{
    atomic_fetch_add_explicit(&parked->request.http->deserted, 1, memory_order_relaxed);
    turn_away(parked, LM_CLIENT_CLOSED_REQUEST, "the client closed the connection");
}

bool lm_parked_drop_if_deserted(lm_parked *parked, double now)
{
    if (now - parked->request.arrived < WORTH_ASKING ||
        !lm_connection_is_deserted(parked->connection)) {
        return false;
    }
    drop(parked);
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
    parked->pass.ticket.client = client_of(&parked->request);
    if (parked->request.need == LM_NEEDS_BULK) {
        lm_bulk_queue(parked, now);
        return;
    }
    lm_gate *gate = gate_for(parked->station, &parked->request);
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

static bool expire(lm_http *http, lm_ticket *ticket)
{
    if (ticket) {
        atomic_fetch_add_explicit(&http->expired, 1, memory_order_relaxed);
        turn_away(lm_parked_with(ticket), 0, OVERLOADED);
    }
    return ticket != NULL;
}

static void drop_deserted(lm_line *line)
{
    for (lm_link *link = line->by_age.first, *next; link; link = next) {
        next = link->next;
        lm_ticket *ticket = LM_OWNER(link, lm_ticket, age_link);
        if (lm_connection_is_deserted(lm_parked_with(ticket)->connection)) {
            lm_line_leave(line, ticket);
            drop(lm_parked_with(ticket));
        }
    }
}

/* The other threads' counts may be a moment old, so this one's must be long too. */
static bool has_long_queue(lm_station *station)
{
    const lm_http *http = station->http;
    const size_t length = http->settings->queue_length;
    return count_queued(station) * http->station_count > length && lm_http_queued(http) > length;
}

/* A burst from one viewer is worth waiting for. A queue that is long and slow is overload, until it
 * has emptied, and those in it are better told soon. Requests that nobody waits for are no load. */
static void judge_load(lm_station *station, double now)
{
    const double waited =
        LM_MAX(lm_line_wait(&station->views.line, now), lm_line_wait(&station->tasks.line, now));
    if (!station->overloaded && waited > station->http->settings->overload_ms * 1e-3 &&
        has_long_queue(station)) {
        drop_deserted(&station->views.line);
        drop_deserted(&station->tasks.line);
        station->overloaded = has_long_queue(station);
    }
}

static double patience(const lm_settings *settings, bool overloaded)
{
    const double longest = settings->queue_seconds;
    return overloaded ? LM_MIN(settings->overload_ms * 1e-3, longest) : longest;
}

bool lm_station_has_time(lm_station *station, const lm_request *request, lm_error *error)
{
    if (!station->overloaded || request->need == LM_NEEDS_BULK ||
        !lm_gate_refuse(gate_for(station, request), client_of(request),
                        PLANNED_WAIT * patience(request->settings, true))) {
        return true;
    }
    atomic_fetch_add_explicit(&station->http->expired, 1, memory_order_relaxed);
    return lm_fail(error, LM_ERROR_BUSY, "%s", OVERLOADED);
}

static void tend(lm_station *station, lm_gate *gate, double now)
{
    const double moment = now - patience(station->http->settings, station->overloaded);
    admit(gate, now);
    while (expire(station->http, lm_gate_expire(gate, moment))) {
    }
}

/* Returns whether any are left. */
static bool tend_bulk(lm_http *http, double now)
{
    const lm_settings *settings = http->settings;
    for (size_t queued; (queued = atomic_load(&http->bulk.queued)) > 0;) {
        const double moment = now - patience(settings, queued > settings->queue_length);
        if (!expire(http, lm_bulk_expire(&http->bulk, moment))) {
            return true;
        }
    }
    return false;
}

int lm_station_tick(void *context)
{
    lm_station *station = context;
    const double now = lm_now();
    lm_connections_sweep(&station->connections, now);
    judge_load(station, now);
    tend(station, &station->tasks, now);
    tend(station, &station->views, now);
    const bool has_queue = count_queued(station) > 0;
    station->overloaded &= has_queue;
    if (tend_bulk(station->http, now) || has_queue) {
        return BUSY_TICK_MS;
    }
    return station->connections.all.count > 0 ? IDLE_TICK_MS : -1;
}
