/* Times a peer decoder, from bytes in host memory to pixels in host memory.
 *
 *     PEER SECONDS THREADSxDEPTH[,...] PIXELS FILE...
 *
 * Given several settings, it tries each briefly and measures the best. It prints JSON, and writes
 * the last picture of each thread to PIXELS, for the driver to check. */
#include "bench/peers/harness.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

enum {
    MOST_THREADS = 1024,
    FIRST_FILE = 4
};

static const double WARM_UP_SHARE = 0.2, TRIAL_SHARE = 0.2;

typedef struct {
    unsigned threads, depth;
} setting;

typedef struct {
    const lm_peer_bytes *files;
    size_t file_count;
    setting chosen;
    double seconds;
    pthread_barrier_t barrier;
    atomic_size_t next;
} trial;

typedef struct {
    trial *run;
    pthread_t thread;
    lm_peer *peer;
    size_t decoded, last_file;
    double start, end;
    lm_peer_bytes pixels;
} worker;

void *lm_peer_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        errx(EXIT_FAILURE, "out of memory");
    }
    return memory;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static lm_peer_bytes read_file(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status) != 0) {
        err(EXIT_FAILURE, "%s", path);
    }
    const lm_peer_bytes bytes = {lm_peer_allocate(status.st_size, 1), status.st_size};
    if (fread(bytes.data, 1, bytes.size, file) != bytes.size) {
        errx(EXIT_FAILURE, "%s: cannot read it", path);
    }
    fclose(file);
    return bytes;
}

static void decode_for(worker *self, double seconds, size_t at_least)
{
    trial *run = self->run;
    pthread_barrier_wait(&run->barrier);
    self->start = now();
    for (self->decoded = 0; self->decoded < at_least || now() < self->start + seconds;
         self->decoded++) {
        self->last_file = atomic_fetch_add(&run->next, 1) % run->file_count;
        lm_peer_decode(self->peer, run->files[self->last_file]);
    }
    self->pixels = lm_peer_finish(self->peer);
    self->end = now();
}

static void *work(void *context)
{
    worker *self = context;
    const trial *run = self->run;
    self->peer = lm_peer_create(run->chosen.depth);
    /* A stream allocates on its first tiles, so those are not timed. */
    decode_for(self, 0, run->file_count > 1 ? 2 * run->chosen.depth : 1);
    decode_for(self, run->seconds * WARM_UP_SHARE, 0);
    decode_for(self, run->seconds, 1);
    return NULL;
}

/* Returns decodes a second. The caller ends the workers. */
static double measure(trial *run, worker *workers)
{
    const unsigned count = run->chosen.threads;
    pthread_barrier_init(&run->barrier, NULL, count);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (worker){.run = run};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) {
            errx(EXIT_FAILURE, "cannot start %u threads", count);
        }
    }
    double rate = 0, start = 0, end = 0;
    for (unsigned i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        rate += (double)workers[i].decoded;
        start = i == 0 || workers[i].start < start ? workers[i].start : start;
        end = workers[i].end > end ? workers[i].end : end;
    }
    pthread_barrier_destroy(&run->barrier);
    return rate / (end - start);
}

static void end_workers(worker *workers, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        lm_peer_destroy(workers[i].peer);
    }
}

static setting parse_setting(char **text)
{
    const unsigned long threads = strtoul(*text, text, 10);
    const unsigned long depth = **text == 'x' ? strtoul(*text + 1, text, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS || depth < 1 || depth > MOST_THREADS) {
        errx(2, "a setting reads like 16x2");
    }
    return (setting){(unsigned)threads, (unsigned)depth};
}

static void choose_setting(trial *run, worker *workers, char *text)
{
    setting best = run->chosen = parse_setting(&text);
    double best_rate = 0;
    printf("\"tried\": {");
    while (*text == ',' || best_rate > 0) {
        const double rate = measure(run, workers);
        end_workers(workers, run->chosen.threads);
        printf("%s\"%ux%u\": %.0f", best_rate > 0 ? ", " : "", run->chosen.threads,
               run->chosen.depth, rate);
        if (rate > best_rate) {
            best = run->chosen;
            best_rate = rate;
        }
        if (*text++ != ',') {
            break;
        }
        run->chosen = parse_setting(&text);
    }
    printf("}, \"threads\": %u, \"depth\": %u, ", best.threads, best.depth);
    run->chosen = best;
}

static void write_pixels(const char *path, const worker *workers, unsigned count)
{
    FILE *file = fopen(path, "wb");
    printf("\"pictures\": [");
    for (unsigned i = 0; file && i < count; i++) {
        printf("%s%zu", i ? ", " : "", workers[i].last_file);
        fwrite(workers[i].pixels.data, 1, workers[i].pixels.size, file);
    }
    printf("]");
    if (!file || ferror(file) || fclose(file) != 0) {
        err(EXIT_FAILURE, "%s", path);
    }
}

int main(int argc, char **argv)
{
    static worker workers[MOST_THREADS];
    const double seconds = argc > FIRST_FILE ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0)) {
        errx(2, "usage: %s SECONDS THREADSxDEPTH[,...] PIXELS FILE...", argv[0]);
    }
    const size_t count = argc - FIRST_FILE;
    lm_peer_bytes *files = lm_peer_allocate(count, sizeof *files);
    for (size_t i = 0; i < count; i++) {
        files[i] = read_file(argv[FIRST_FILE + i]);
    }
    trial run = {.files = files, .file_count = count, .seconds = seconds * TRIAL_SHARE};
    printf("{\"version\": \"%s\", ", lm_peer_start());
    choose_setting(&run, workers, argv[2]);
    run.seconds = seconds;
    printf("\"per_second\": %f, ", measure(&run, workers));
    write_pixels(argv[3], workers, run.chosen.threads);
    printf("}\n");
    end_workers(workers, run.chosen.threads);
    for (size_t i = 0; i < count; i++) {
        free(files[i].data);
    }
    free(files);
    return EXIT_SUCCESS;
}
