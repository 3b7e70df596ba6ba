/* The body of a POST. It is charged to the budget as it arrives, not as it is announced. */
#include "server/http/state.h"

#include <stdlib.h>

static bool check_size(const lm_request *request, uint64_t size, lm_error *error)
{
    const size_t wanted = request->settings->body_bytes;
    const size_t most = LM_MIN(wanted, request->http->bodies.limit / 2);
    return size <= most || lm_fail(error, LM_ERROR_LIMIT, "a body may have %zu bytes at most (%s)",
                                   most, most == wanted ? "body_bytes" : "--memory");
}

static bool make_room(lm_parked *parked, size_t size, lm_error *error)
{
    if (size <= parked->body_capacity) {
        return true;
    }
    const size_t more = size + size / 2 - parked->body_capacity;
    if (!lm_share_reserve(&parked->request.http->bodies, more)) {
        return lm_fail(error, LM_ERROR_BUSY, "no memory for the body now (--memory)");
    }
    parked->body_capacity += more;
    char *body = realloc(parked->request.body, parked->body_capacity);
    if (!body) {
        return lm_fail_memory(error);
    }
    parked->request.body = body;
    return true;
}

void lm_body_append(lm_parked *parked, const char *bytes, size_t size)
{
    lm_request *request = &parked->request;
    if (request->reply.status) {
        return;
    }
    lm_error error;
    const size_t total = request->body_size + size;
    if (!check_size(request, total, &error) || !make_room(parked, total + 1, &error)) {
        lm_body_free(parked);
        lm_request_fail(request, &error);
        return;
    }
    memcpy(request->body + request->body_size, bytes, size);
    request->body[total] = '\0';
    request->body_size = total;
    lm_connection_allow(parked->connection, &parked->station->connections, request->arrived, total);
}

void lm_body_begin(lm_parked *parked)
{
    lm_request *request = &parked->request;
    const char *length = lm_request_header(request, "Content-Length");
    lm_error error;
    lm_body_append(parked, "", 0);
    if (!request->reply.status &&
        (!lm_request_permit(request, LM_ROUTE_POST, &error) ||
         !check_size(request, length ? strtoull(length, NULL, 10) : 0, &error))) {
        lm_request_fail(request, &error);
    }
}

void lm_body_free(lm_parked *parked)
{
    if (parked->body_capacity > 0) {
        free(parked->request.body);
        lm_share_release(&parked->request.http->bodies, parked->body_capacity);
        parked->request.body = NULL;
        parked->body_capacity = 0;
    }
}
