/* The listening socket. */
#ifndef LM_SERVER_HTTP_LISTENER_H
#define LM_SERVER_HTTP_LISTENER_H

#include "server/settings/values.h"

typedef struct {
    int socket;
    bool loopback;
    char authority[128]; /* HOST:PORT, with the port that was picked */
} lm_listener;

/* Refuses an address that is not loopback, unless `public`. The caller closes the socket. */
bool lm_listen(const lm_address *address, bool public, lm_listener *listener, lm_error *error);

#endif
