/* The bodies of bulk replies. The connection is suspended while the handler runs, and the handler
 * waits while the connection sends, so the two share the request with no lock. */
#include "base/clock.h"
#include "server/http/bulk.h"
#include "server/http/state.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SHARE_STREAMS = 16, /* of the budget, as a divisor */
    SMALLEST_BUFFER = 64 << 10,
    LARGEST_BUFFER = 8 << 20,
};

bool lm_bulk_wanted(const lm_request *request, lm_error *error)
{
    const lm_parked *parked = lm_parked_of(request);
    if (parked->stream.deserted || lm_connection_is_deserted(parked->connection)) {
        return lm_fail(error, LM_ERROR_BUSY, "the client closed the connection");
    }
    return true;
}

static bool make_buffer(lm_request *request, size_t size, lm_error *error)
{
    lm_stream *stream = &lm_parked_of(request)->stream;
    const double deadline = lm_now() + request->settings->queue_seconds;
    while (!lm_share_reserve(&request->http->replies, size)) {
        if (!lm_bulk_wanted(request, error)) {
            return false;
        }
        if (lm_now() > deadline) {
            return lm_fail(error, LM_ERROR_BUSY, "no memory for the reply now (--memory)");
        }
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
    stream->capacity = size;
    stream->buffer = malloc(size);
    return stream->buffer || lm_fail_memory(error);
}

void lm_stream_free(lm_parked *parked)
{
    lm_stream *stream = &parked->stream;
    if (stream->capacity > 0) {
        free(stream->buffer);
        lm_share_release(&parked->request.http->replies, stream->capacity);
    }
    *stream = (lm_stream){0};
}

void lm_bulk_begin(lm_request *request, const char *type, uint64_t size)
{
    lm_reply_static(&request->reply, type, NULL, size);
}

uint8_t *lm_bulk_allocate(lm_request *request, const char *type, size_t size, lm_error *error)
{
    const size_t most = request->http->replies.limit;
    if (size > most) {
        lm_error_set(
            error, LM_ERROR_LIMIT,
            "the reply would have %zu MiB, and --memory leaves %zu; ask for less at a time",
            (size >> 20) + 1, most >> 20);
        return NULL;
    }
    if (!make_buffer(request, LM_MAX(size, 1), error)) {
        return NULL;
    }
    lm_stream *stream = &lm_parked_of(request)->stream;
    lm_bulk_begin(request, type, size);
    stream->filled = size;
    return stream->buffer;
}

static ssize_t read_stream(void *context, uint64_t position, char *bytes, size_t room)
{
    (void)position;
    lm_parked *parked = context;
    lm_stream *stream = &parked->stream;
    if (stream->failed) {
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    if (stream->sent == 0) {
        lm_connection_allow(parked->connection, &parked->station->connections, lm_now(),
                            stream->filled);
    }
    const size_t size = LM_MIN(room, stream->filled - stream->sent);
    if (size > 0) {
        memcpy(bytes, stream->buffer + stream->sent, size);
        stream->sent += size;
        return (ssize_t)size;
    }
    if (stream->ended) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    lm_parked_suspend(parked);
    sem_post(&stream->turn);
    return 0;
}

static bool hand_over(lm_parked *parked, lm_error *error)
{
    lm_stream *stream = &parked->stream;
    if (!stream->flowing) {
        stream->flowing = true;
        sem_init(&stream->turn, 0, 0);
        parked->request.reply.read = read_stream;
        parked->request.reply.owner = parked;
    }
    if (!stream->deserted) {
        lm_parked_resume(parked);
        while (sem_wait(&stream->turn) != 0 && errno == EINTR) {
        }
    }
    if (stream->deserted) {
        return lm_bulk_wanted(&parked->request, error);
    }
    stream->filled = stream->sent = 0;
    return true;
}

static size_t buffer_size(const lm_request *request)
{
    const size_t share =
        lm_budget_limit(request->service->budget) / SHARE_STREAMS / request->settings->bulk_threads;
    const size_t size = LM_MIN(LM_MAX(share, SMALLEST_BUFFER), LARGEST_BUFFER);
    return LM_MAX(LM_MIN(size, request->reply.size), 1);
}

bool lm_bulk_write(lm_request *request, const void *bytes, size_t size, lm_error *error)
{
    lm_parked *parked = lm_parked_of(request);
    lm_stream *stream = &parked->stream;
    if (!stream->buffer && !make_buffer(request, buffer_size(request), error)) {
        return false;
    }
    for (size_t done = 0; done < size;) {
        if (stream->filled == stream->capacity && !hand_over(parked, error)) {
            return false;
        }
        const size_t part = LM_MIN(size - done, stream->capacity - stream->filled);
        memcpy(stream->buffer + stream->filled, (const uint8_t *)bytes + done, part);
        stream->filled += part;
        done += part;
    }
    return true;
}

void lm_stream_end(lm_parked *parked, const lm_error *error)
{
    lm_stream *stream = &parked->stream;
    lm_request *request = &parked->request;
    if (stream->deserted) {
        lm_parked_free(parked);
        return;
    }
    stream->ended = true;
    if (error && stream->flowing) {
        stream->failed = true;
        lm_record_failure(request, error);
    } else if (error) {
        lm_stream_free(parked);
        lm_parked_fail(parked, error);
    } else if (stream->buffer && !stream->flowing) {
        request->reply.body = stream->buffer;
        request->reply.size = stream->filled;
    }
    lm_parked_resume(parked);
}

bool lm_stream_desert(lm_parked *parked)
{
    lm_stream *stream = &parked->stream;
    if (!stream->flowing || stream->ended) {
        return false;
    }
    /* The library takes a NULL connection for one with no headers. */
    parked->request.connection = NULL;
    stream->deserted = true;
    sem_post(&stream->turn);
    return true;
}
