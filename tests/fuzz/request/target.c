/* From any request to its reply, through the whole server. An input is a line of flags, then a line
 * each for the URL and some headers, then the body. It aborts on a reply that is not HTTP, on a
 * 500, and if the image that no credential here covers is ever opened or named. */
#include "tests/fuzz/target.h"

#include "base/log.h"
#include "server/http/http.h"
#include "server/protocol/routes.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tiffio.h>
#include <unistd.h>

#define TOKEN "token-of-the-fuzzer"
#define SECRET "the-secret-of-the-fuzzer-0123456789"

enum {
    WIDTH = 96,
    HEIGHT = 70
};

static char root[] = "/tmp/lamella-fuzz-XXXXXX";
static lm_settings settings;
static lm_service service;
static lm_http *http;
static char *signed_link;

static void require(bool promise)
{
    if (!promise) {
        abort();
    }
}

static const char *place(const char *name)
{
    static char path[sizeof root + 32];
    snprintf(path, sizeof path, "%s/%s", root, name);
    return path;
}

static void write_text(const char *name, const char *text)
{
    FILE *file = fopen(place(name), "we");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void write_image(const char *name)
{
    static uint8_t pixels[WIDTH * HEIGHT * 3];
    for (size_t i = 0; i < sizeof pixels; i++) {
        pixels[i] = (uint8_t)(i % 251);
    }
    TIFF *file = TIFFOpen(place(name), "w");
    require(file && TIFFSetField(file, TIFFTAG_IMAGEWIDTH, WIDTH) &&
            TIFFSetField(file, TIFFTAG_IMAGELENGTH, HEIGHT) &&
            TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, 8) &&
            TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, 3) &&
            TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
            TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB) &&
            TIFFWriteEncodedStrip(file, 0, pixels, sizeof pixels) > 0);
    TIFFClose(file);
}

static void write_files(void)
{
    require(mkdtemp(root) && mkdir(place("a"), S_IRWXU) == 0 && mkdir(place("b"), S_IRWXU) == 0);
    write_image("a/x.tif");
    write_image("a/m.tif");
    write_image("b/x.tif");
    require(symlink("../b", place("a/b")) == 0);
    write_text("a/m.tif.aux.xml", "<PAMDataset><SRS>EPSG:4326</SRS><GeoTransform>"
                                  "0, 0.5, 0, 40, 0, -0.5</GeoTransform></PAMDataset>");
    write_text("c.json", "{\"path\": \".\", \"backend\": \"cpu\", \"memory\": \"256M\","
                         "\"threads\": 1, \"http_threads\": 1, \"bulk_threads\": 1,"
                         "\"read_ahead\": false, \"region_pixels\": 300000,"
                         "\"cors_origins\": \"http://a\", \"proxy_header\": \"X-Forwarded-For\","
                         "\"access_log\": \"/dev/null\", \"link_secret\": \"" SECRET "\","
                         "\"tokens\": [{\"name\": \"a\", \"token\": \"" TOKEN "\","
                         "\"folders\": [\"a\"], \"metrics\": true}]}");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void stop(void)
{
    require(lm_http_stop(http, 60));
    lm_service_close(&service);
    lm_settings_free(&settings);
    free(signed_link);
    nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void discard(lm_log_level level, const char *message)
{
    (void)level;
    (void)message;
}

static void start(void)
{
    static const lm_listener listener = {.authority = "localhost"};
    signal(SIGPIPE, SIG_IGN);
    lm_log_set_sink(discard);
    write_files();
    lm_settings_init(&settings);
    lm_error error;
    require(lm_settings_load(&settings, place("c.json"), &error) &&
            lm_service_open(&service, &settings, &error) &&
            lm_service_start_engine(&service, &settings, &error));
    http = lm_http_start(&service, &settings, &listener, lm_route_request, &error);
    signed_link = lm_link_sign(SECRET, "a/x.tif", UINT32_MAX);
    require(http && signed_link && atexit(stop) == 0);
}

/* Copies a line of the input, without what would end a line of the request. */
static void copy_line(FILE *input, FILE *request)
{
    for (int byte; (byte = getc(input)) != EOF && byte != '\n';) {
        if (byte != '\r' && byte != '\0') {
            putc(byte, request);
        }
    }
}

static void compose(FILE *input, size_t size, FILE *request)
{
    static const char *const headers[] = {"Host", "Cookie", "X-Forwarded-For", "If-None-Match",
                                          "Accept"};
    char flags[8] = "";
    require(fgets(flags, sizeof flags, input));
    const char *method = strchr(flags, 'H') ? "HEAD" : "GET";
    fputs(strchr(flags, 'P') ? "POST" : method, request);
    fprintf(request, strchr(flags, 'L') ? " " LM_LINK_PREFIX "%s/" : " /%.0s", signed_link);
    copy_line(input, request);
    fputs(" HTTP/1.1\r\nConnection: close\r\nOrigin: http://a", request);
    fputs(strchr(flags, 'T') ? "\r\nAuthorization: Bearer " TOKEN : "", request);
    for (size_t i = 0; i < LM_COUNT(headers); i++) {
        fprintf(request, "\r\n%s: ", headers[i]);
        copy_line(input, request);
    }
    fprintf(request, "\r\nContent-Length: %zu\r\n\r\n", size - (size_t)ftell(input));
    for (int byte; (byte = getc(input)) != EOF;) {
        putc(byte, request);
    }
}

static void check_reply(int socket)
{
    char head[4096] = "", rest[1 << 16];
    require(recv(socket, head, sizeof head - 1, MSG_WAITALL) > 0);
    while (recv(socket, rest, sizeof rest, 0) > 0) {
    }
    require(strncmp(head, "HTTP/1.", strlen("HTTP/1.")) == 0);
    require(strtol(strchrnul(head, ' '), NULL, 10) != MHD_HTTP_INTERNAL_SERVER_ERROR);
    require(!strstr(head, "\"id\": \"b/") && !strstr(head, root));
    require(!lm_catalog_peek(service.catalog, "b/x.tif") &&
            !lm_catalog_peek(service.catalog, "a/b/x.tif"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0) {
        return 0;
    }
    if (!http) {
        start();
    }
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    FILE *input = fmemopen((void *)bytes, size, "r"), *request = fdopen(ends[0], "w");
    require(input && request);
    lm_http_add(http, ends[1]);
    compose(input, size, request);
    fflush(request);
    check_reply(ends[0]);
    fclose(request);
    fclose(input);
    return 0;
}
