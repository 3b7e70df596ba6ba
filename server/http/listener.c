#include "server/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        const struct in_addr host = ((const struct sockaddr_in *)address)->sin_addr;
        return ntohl(host.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

/* Of a name with both kinds of address, more clients reach the IPv4 one. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found)
{
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
        if (entry->ai_family == AF_INET) {
            return entry;
        }
    }
    return found;
}

static bool find_authority(lm_listener *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[80], port[8];
    if (getsockname(listener->socket, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return false;
    }
    snprintf(listener->authority, sizeof listener->authority,
             bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

static bool listen_at(const struct addrinfo *entry, bool public, lm_listener *listener,
                      lm_error *error)
{
    listener->loopback = is_loopback(entry->ai_addr);
    if (!listener->loopback && !public) {
        return lm_fail(error, LM_ERROR_FORBIDDEN,
                       "anyone who reaches this address could read every image; "
                       "configure tokens, or add --public if that is what you want");
    }
    const int on = 1;
    listener->socket = socket(entry->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->socket < 0) {
        return lm_fail(error, LM_ERROR_IO, "%s", strerror(errno));
    }
    /* The kernel cuts the backlog to its own limit. */
    if (setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener->socket, entry->ai_addr, entry->ai_addrlen) != 0 ||
        listen(listener->socket, INT_MAX) != 0 || !find_authority(listener)) {
        lm_error_set(error, LM_ERROR_IO, "%s; choose another address with --listen",
                     strerror(errno));
        close(listener->socket);
        return false;
    }
    return true;
}

bool lm_listen(const lm_address *address, bool public, lm_listener *listener, lm_error *error)
{
    char port[16];
    snprintf(port, sizeof port, "%u", address->port);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    const int failure = getaddrinfo(address->host, port, &hints, &found);
    bool ok = !failure || lm_fail(error, LM_ERROR_ARGUMENT, "%s", gai_strerror(failure));
    if (ok) {
        ok = listen_at(prefer_ipv4(found), public, listener, error);
        freeaddrinfo(found);
    }
    if (!ok) {
        lm_error_prefix(error, "cannot listen on %.80s port %s", address->host, port);
    }
    return ok;
}
