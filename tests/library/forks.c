/* A process that forks workers, as data loaders do. The device is the emulator. */
#include "tests/library/scene.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike glibc's, the allocator of GCC 12's AddressSanitizer leaves a child with the locks that
 * other threads held. */
#ifdef __SANITIZE_ADDRESS__
#define MALLOC_SURVIVES_FORKS false
#else
#define MALLOC_SURVIVES_FORKS true
#endif

static lamella_image *image;
static const lamella_batch *on_device;
static atomic_bool stopping;

static bool reads_well(uint64_t seed)
{
    test_random random = {seed};
    const lamella_region region = scene_random_region(&random, image);
    const lamella_batch *batch = lamella_read_batch(&region, 1, LAMELLA_HOST, NULL);
    const bool sound = batch && scene_matches(&region, batch->data);
    lamella_batch_release(batch);
    return sound;
}

static bool holds_in_child(bool (*check)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(100);
        _exit(!check());
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

static bool child_reads(void)
{
    return reads_well(1) && reads_well(2) && reads_well(3);
}

static bool grandchild_reads(void)
{
    return holds_in_child(child_reads) && child_reads() && holds_in_child(child_reads);
}

static size_t count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    size_t count = 0;
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        count += entry->d_name[0] != '.';
    }
    ck_assert(tasks && closedir(tasks) == 0);
    return count;
}

START_TEST(threads_start_with_the_first_read)
{
    const size_t before = count_threads();
    image = scene_open("sound.svs");
    ck_assert_uint_eq(count_threads(), before);
    ck_assert(holds_in_child(child_reads) && child_reads());
    ck_assert_uint_gt(count_threads(), before);
    ck_assert(holds_in_child(grandchild_reads) && child_reads());
    lamella_close(image);
}
END_TEST

static void *keep_reading(void *failed)
{
    for (uint64_t seed = 0; !stopping; seed++) {
        *(atomic_bool *)failed |= !reads_well(seed);
        lamella_close(lamella_open(scene_path("faulty.svs"), 0, NULL));
    }
    return NULL;
}

START_TEST(forks_come_in_the_middle_of_reads)
{
    image = scene_open("sound.svs");
    atomic_bool failed = false;
    pthread_t threads[2];
    for (size_t i = 0; i < LM_COUNT(threads); i++) {
        ck_assert_int_eq(pthread_create(&threads[i], NULL, keep_reading, &failed), 0);
    }
    for (int i = 0; i < 10; i++) {
        ck_assert(holds_in_child(child_reads));
    }
    stopping = true;
    for (size_t i = 0; i < LM_COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    ck_assert(!failed);
    lamella_close(image);
}
END_TEST

static bool child_keeps_to_the_cpu(void)
{
    const lamella_region region = {image, .width = 8, .height = 8};
    const lamella_batch *batch = lamella_read_batch(&region, 1, LAMELLA_HOST, NULL);
    lamella_error error;
    const bool sound = batch && batch->counters.cpu_tiles == 1 &&
                       scene_matches(&region, batch->data) &&
                       !lamella_batch_download(on_device, NULL) &&
                       !lamella_read_batch(&region, 1, LAMELLA_DEVICE, &error);
    lamella_batch_release(on_device);
    /* This would fail if the parent's pinned buffers were still charged. */
    return sound && strstr(error.message, "forked") &&
           lamella_configure(&(lamella_settings){.memory = 16 << 20}, NULL) && child_reads();
}

static bool child_starts_the_gpu(void)
{
    return lamella_start_gpu(NULL);
}

START_TEST(a_child_cannot_have_its_parents_gpu)
{
    const lamella_settings settings = {.gpu_memory = 256 << 20, .backend = LAMELLA_BACKEND_CUDA};
    ck_assert(lamella_configure(&settings, NULL));
    image = scene_open("sound.svs");
    ck_assert(holds_in_child(child_starts_the_gpu));
    const lamella_region region = {image, .width = 8, .height = 8};
    on_device = lamella_read_batch(&region, 1, LAMELLA_DEVICE, NULL);
    ck_assert(on_device && holds_in_child(child_keeps_to_the_cpu));
    lamella_batch_release(on_device);
    on_device = lamella_read_batch(&region, 1, LAMELLA_DEVICE, NULL);
    ck_assert(on_device && !on_device->failed);
    lamella_batch_release(on_device);
    lamella_close(image);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("forks");
    tcase_add_test(tests, threads_start_with_the_first_read);
    if (MALLOC_SURVIVES_FORKS) {
        tcase_add_test(tests, forks_come_in_the_middle_of_reads);
    }
    tcase_add_test(tests, a_child_cannot_have_its_parents_gpu);
    return scene_run("library", tests);
}
