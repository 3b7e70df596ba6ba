/* An answer, from its making on any thread to its sending on the connection's. */
#ifndef LM_SERVER_HTTP_REPLY_H
#define LM_SERVER_HTTP_REPLY_H

#include "server/settings/settings.h"
#include "tiles/engine/engine.h"

#include <microhttpd.h>

typedef struct {
    unsigned status; /* 0 until there is an answer */
    const char *type;
    const void *body;
    size_t size;
    void (*release)(void *owner); /* frees the body; NULL for a static one */
    void *owner;
    char etag[24];  /* or empty */
    bool immutable; /* its URL names the image's version */
} lm_reply;

/* These take the picture, text or document, and keep the reply's ETag. NULL means no memory. */
void lm_reply_picture(lm_reply *reply, const lm_response *picture);
bool lm_reply_text(lm_reply *reply, const char *type, char *text, lm_error *error);
bool lm_reply_json(lm_reply *reply, json_t *document, lm_error *error);

void lm_reply_error(lm_reply *reply, const lm_error *error);

/* Hands the reply to the connection, body included. */
enum MHD_Result lm_reply_send(lm_reply *reply, struct MHD_Connection *connection,
                              const lm_settings *settings);

/* Frees a reply that was not sent. */
void lm_reply_drop(lm_reply *reply);

#endif
