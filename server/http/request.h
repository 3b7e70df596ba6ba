/* A request as a protocol sees it.
 *
 * A handler is plain code that never waits. It first runs on the connection's thread. Where it
 * needs the file system, it is stopped there and run again from its start on a worker. */
#ifndef LM_SERVER_HTTP_REQUEST_H
#define LM_SERVER_HTTP_REQUEST_H

#include "server/http/loop.h"
#include "server/http/reply.h"
#include "server/service.h"

typedef struct lm_http lm_http;

typedef enum {
    LM_NEEDS_NOTHING,
    LM_NEEDS_WORKER,
    LM_NEEDS_VIEW,
} lm_request_need;

typedef struct {
    lm_http *http;
    lm_loop *loop;
    const lm_service *service;
    struct MHD_Connection *connection;
    const char *method;
    const char *url; /* the path as it was sent, still percent-encoded */
    bool on_worker, retried;
    lm_request_need need;
    const lm_image *image; /* after lm_request_open; the request releases it */
    lm_view view;
    lm_reply reply;
} lm_request;

/* Gives the request its reply or its view. `path` is what follows the route's own part, decoded.
 * A handler returns false as soon as a function below does. */
typedef bool lm_handler(lm_request *request, char *path, lm_error *error);

/* Percent-decodes part of a URL, once. */
bool lm_url_decode(const char *text, char *decoded, size_t size, lm_error *error);

/* Query parameters. Each leaves its result alone where the parameter is absent. */
bool lm_request_text(const lm_request *request, const char *name, char *text, size_t size,
                     lm_error *error);
bool lm_request_number(const lm_request *request, const char *name, uint32_t low, uint32_t high,
                       uint32_t *number, lm_error *error);
bool lm_request_choice(const lm_request *request, const char *name, const char *const *choices,
                       uint32_t *index, lm_error *error);

/* Comes before anything that touches files. */
bool lm_request_use_files(lm_request *request);

/* Sets request->image, and holds it to the version that the URL names, if any. */
bool lm_request_open(lm_request *request, const char *id, lm_error *error);

/* Sets the ETag from the image and `variant`. True, with a 304 as the reply, if the client has it.
 */
bool lm_request_unchanged(lm_request *request, const void *variant, size_t size);

/* Answers with a view of the image: by 304, from the cache, or when the engine has made it. */
void lm_request_show(lm_request *request, const lm_view *view);

#endif
