#include "server/http/request.h"

#include "server/metadata.h"

#include <xxhash.h>

enum {
    MAX_VALUE = 128
};

bool lm_url_decode(const char *text, char *decoded, size_t size, lm_error *error)
{
    const size_t length = strlen(text);
    if (length >= size) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "longer than %zu characters", size - 1);
    }
    memcpy(decoded, text, length + 1);
    if (memchr(decoded, '%', length) && MHD_http_unescape(decoded) != strlen(decoded)) {
        return lm_fail(error, LM_ERROR_ARGUMENT, "%%00 is not allowed");
    }
    return true;
}

/* As it was sent; empty for a name with no value, and NULL if absent. */
static const char *parameter(const lm_request *request, const char *name)
{
    const char *value = NULL;
    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
                                      strlen(name), &value, NULL) != MHD_YES) {
        return NULL;
    }
    return value ? value : "";
}

static bool blame(const char *name, lm_error *error)
{
    lm_error_prefix(error, "%s", name);
    return false;
}

bool lm_request_text(const lm_request *request, const char *name, char *text, size_t size,
                     lm_error *error)
{
    const char *value = parameter(request, name);
    return !value || lm_url_decode(value, text, size, error) || blame(name, error);
}

bool lm_request_number(const lm_request *request, const char *name, uint32_t low, uint32_t high,
                       uint32_t *number, lm_error *error)
{
    const char *value = parameter(request, name);
    char text[MAX_VALUE];
    return !value ||
           (lm_url_decode(value, text, sizeof text, error) &&
            lm_parse_number(text, low, high, number, error)) ||
           blame(name, error);
}

bool lm_request_choice(const lm_request *request, const char *name, const char *const *choices,
                       uint32_t *index, lm_error *error)
{
    const char *value = parameter(request, name);
    char text[MAX_VALUE];
    return !value ||
           (lm_url_decode(value, text, sizeof text, error) &&
            lm_parse_choice(text, choices, index, error)) ||
           blame(name, error);
}

bool lm_request_use_files(lm_request *request)
{
    if (!request->on_worker) {
        request->need = LM_NEEDS_WORKER;
    }
    return request->on_worker;
}

/* Serving today's pixels under yesterday's version would show two specimens as one. */
static bool check_version(lm_request *request, lm_error *error)
{
    const char *version = parameter(request, "version");
    if (version && strcmp(version, lm_hex_of(lm_served_version(request->image)).digits) != 0) {
        return lm_fail(error, LM_ERROR_NOT_FOUND,
                       "the image is no longer that version; fetch its metadata again");
    }
    request->reply.immutable = version != NULL;
    return true;
}

bool lm_request_open(lm_request *request, const char *id, lm_error *error)
{
    lm_catalog *catalog = request->service->catalog;
    if (request->on_worker) {
        request->image = lm_catalog_open(catalog, id, error);
        return request->image && check_version(request, error);
    }
    request->image = lm_catalog_peek(catalog, id);
    return request->image ? check_version(request, error) : lm_request_use_files(request);
}

bool lm_request_unchanged(lm_request *request, const void *variant, size_t size)
{
    const lm_hex hash =
        lm_hex_of(XXH3_64bits_withSeed(variant, size, lm_served_version(request->image)));
    char *etag = request->reply.etag;
    stpcpy(stpcpy(stpcpy(etag, "W/\""), hash.digits), "\"");
    const char *known =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "If-None-Match");
    /* The weak comparison of RFC 9110 ignores W/. */
    if (known && (strstr(known, etag + 2) || strcmp(known, "*") == 0)) {
        request->reply.status = MHD_HTTP_NOT_MODIFIED;
        return true;
    }
    return false;
}

void lm_request_show(lm_request *request, const lm_view *view)
{
    if (lm_request_unchanged(request, view, sizeof *view)) {
        return;
    }
    const lm_response *picture = lm_engine_peek(request->service->engine, request->image, view);
    if (picture) {
        lm_reply_picture(&request->reply, picture);
    } else {
        request->view = *view;
        request->need = LM_NEEDS_VIEW;
    }
}
