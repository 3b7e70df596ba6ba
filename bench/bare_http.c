/* The limit for cached responses: libmicrohttpd sending one prepared body to every request, with
 * its threads arranged as the server's are. */
#include <err.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

static enum MHD_Result on_request(void *response, struct MHD_Connection *connection,
                                  const char *url, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state)
{
    (void)url, (void)method, (void)version, (void)upload, (void)upload_size;
    /* An answer to the first call, before the request has ended, would close the connection. */
    if (!*state) {
        *state = response;
        return MHD_YES;
    }
    return MHD_queue_response(connection, MHD_HTTP_OK, response);
}

static int listen_on_free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        err(EXIT_FAILURE, "cannot listen");
    }
    printf("%s at http://127.0.0.1:%u/\n", MHD_get_version(), ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        errx(2, "usage: %s BODY_BYTES THREADS", argv[0]);
    }
    const size_t size = strtoul(argv[1], NULL, 10);
    const unsigned threads = (unsigned)strtoul(argv[2], NULL, 10);
    void *body = calloc(size, 1);
    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE) : NULL;
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
        on_request, response, MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0,
        MHD_OPTION_CONNECTION_LIMIT, 16384U, MHD_OPTION_END);
    if (!response || !daemon) {
        errx(EXIT_FAILURE, "cannot start libmicrohttpd");
    }
    const int listener = listen_on_free_port();
    for (;;) {
        struct sockaddr_in peer;
        socklen_t peer_size = sizeof peer;
        const int connection = accept(listener, (struct sockaddr *)&peer, &peer_size);
        if (connection < 0) {
            err(EXIT_FAILURE, "cannot accept");
        }
        MHD_add_connection(daemon, connection, (struct sockaddr *)&peer, peer_size);
    }
}
