/* Another project's program. Its threads share an image and a batch, and open their own as well. */
#include <lamella.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 4,
    ROUNDS = 12,
    SIDE = 200,
};

static const char *path;
static lamella_image *shared;

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static void *work(void *common)
{
    const size_t size = (size_t)SIDE * SIDE * 3;
    const lamella_buffer buffer = {.data = malloc(size), .size = size};
    for (int round = 0; round < ROUNDS; round++) {
        lamella_image *own = lamella_open(path, 0, NULL);
        const lamella_region regions[] = {
            {own, 50 * round - 70, 30 * round, SIDE, SIDE, .level = 0},
            {own, 0, 0, SIDE, SIDE, .level = 9},
            {shared, 50 * round - 70, 30 * round, SIDE, SIDE, .level = 0},
        };
        const lamella_batch *batch = lamella_read_batch(regions, 2, LAMELLA_HOST, NULL);
        lamella_close(own);
        require(batch && batch->failed == 1 && lamella_read(&regions[2], &buffer, NULL));
        require(memcmp(buffer.data, batch->surfaces[0].data, size) == 0);
        lamella_batch_release(batch);
        require(round != ROUNDS / 2 || lamella_configure(NULL, NULL));
    }
    require(lamella_batch_copy(common, 0, &buffer, NULL));
    lamella_batch_release(common);
    free(buffer.data);
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 2);
    path = argv[1];
    shared = lamella_open(path, 0, NULL);
    const lamella_region region = {shared, 0, 0, SIDE, SIDE, .level = 0};
    const lamella_batch *common = lamella_read_batch(&region, 1, LAMELLA_HOST, NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        lamella_batch_retain(common);
        require(pthread_create(&threads[i], NULL, work, (void *)common) == 0);
    }
    lamella_batch_release(common);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    lamella_close(shared);
    return 0;
}
