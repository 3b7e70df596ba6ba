#include "tests/fuzz/site.h"

#include "base/log.h"
#include "server/http/http.h"
#include "server/protocol/routes.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[PATH_MAX / 2];
static lm_settings settings;
static lm_service service;
static lm_http *http;

void site_require(bool promise)
{
    if (!promise) {
        abort();
    }
}

static void end(void)
{
    if (http) {
        site_require(lm_http_stop(http, 60));
        lm_service_close(&service);
        lm_settings_free(&settings);
    }
    site_remove("");
}

const char *site_path(const char *name)
{
    if (!root[0]) {
        const char *temporary = getenv("TMPDIR");
        snprintf(root, sizeof root, "%s/lamella-fuzz-XXXXXX", temporary ? temporary : "/tmp");
        site_require(mkdtemp(root) && atexit(end) == 0);
    }
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    return path;
}

bool site_write(const char *name, const void *bytes, size_t size)
{
    if (strstr(name, "..")) {
        return false;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", site_path(name));
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "wbe");
    site_require(!file || (fwrite(bytes, 1, size, file) == size && fclose(file) == 0));
    return file != NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void site_remove(const char *name)
{
    nftw(site_path(name), remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void discard(lm_log_level level, const char *message)
{
    (void)level, (void)message;
}

const lm_service *site_serve(const char *configuration)
{
    static const lm_listener listener = {.authority = "localhost"};
    signal(SIGPIPE, SIG_IGN);
    lm_log_set_sink(discard);
    lm_settings_init(&settings);
    lm_error error;
    site_require(site_write("c.json", configuration, strlen(configuration)) &&
                 lm_settings_load(&settings, site_path("c.json"), &error) &&
                 lm_service_open(&service, &settings, &error) &&
                 lm_service_start_engine(&service, &settings, &error));
    http = lm_http_start(&service, &settings, &listener, lm_route_request, &error);
    site_require(http);
    return &service;
}

FILE *site_connect(void)
{
    int ends[2];
    site_require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    FILE *connection = fdopen(ends[0], "w");
    site_require(connection);
    lm_http_add(http, ends[1]);
    return connection;
}

/* libFuzzer's timer interrupts the wait. */
static size_t receive(int socket, char *bytes, size_t room)
{
    const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, bytes, room, 0));
    return (size_t)LM_MAX(size, 0);
}

const char *site_reply(FILE *connection, long *status)
{
    static char start[8192], rest[1 << 16];
    const int socket = fileno(connection);
    fflush(connection);
    size_t size = 0;
    for (size_t more = 1; more > 0 && size < sizeof start - 1; size += more) {
        more = receive(socket, start + size, sizeof start - 1 - size);
    }
    start[size] = '\0';
    while (receive(socket, rest, sizeof rest) > 0) {
    }
    fclose(connection);
    site_require(strncmp(start, "HTTP/1.", strlen("HTTP/1.")) == 0 && !strstr(start, root));
    *status = strtol(strchrnul(start, ' '), NULL, 10);
    return start;
}
