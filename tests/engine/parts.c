/* The slab allocator, the router and the queue, which need no threads. */
#include "tests/support/support.h"
#include "tiles/engine/queue.h"
#include "tiles/engine/router.h"
#include "tiles/engine/slabs.h"

enum {
    SLAB = 64 << 10,
    BERTHS = 200,
};

static uint8_t device[2 * SLAB];

static void evict(void *context, lm_berth *berth)
{
    ck_assert(!berth->pinned);
    lm_slabs_vacate(context, berth);
}

static void check_apart(const lm_berth *berths, const lm_berth *placed)
{
    const size_t start = (size_t)(placed->address - device);
    ck_assert_uint_eq(start % 256, 0);
    ck_assert_uint_le(start % SLAB + placed->size, SLAB);
    for (const lm_berth *other = berths; other < berths + BERTHS; other++) {
        if (other != placed && other->address && other->address < placed->address + placed->size &&
            placed->address < other->address + other->size) {
            ck_abort_msg("two berths overlap");
        }
    }
}

START_TEST(berths_never_overlap_and_pinned_ones_stay)
{
    static lm_slabs slabs;
    static lm_berth berths[BERTHS];
    lm_slabs_add(&slabs, device, SLAB);
    lm_slabs_add(&slabs, device + SLAB, SLAB);
    test_random random = {7};
    for (int round = 0; round < 5000; round++) {
        lm_berth *berth = &berths[test_random_between(&random, 0, BERTHS - 1)];
        const size_t bytes = test_random_between(&random, 1, 6000);
        lm_slabs_vacate(&slabs, berth);
        ck_assert(lm_slabs_place(&slabs, berth, bytes, evict, &slabs));
        ck_assert_uint_ge(berth->size, bytes);
        check_apart(berths, berth);
        berth->pinned = berth < berths + 8;
        berth->hot = round % 3 == 0;
    }
}
END_TEST

START_TEST(a_berth_in_use_outlives_a_scan)
{
    static lm_slabs slabs;
    static lm_berth berths[BERTHS];
    lm_slabs_add(&slabs, device, SLAB);
    for (size_t i = 0; i < BERTHS; i++) {
        ck_assert(lm_slabs_place(&slabs, &berths[i], 4096, evict, &slabs));
        berths[0].hot = true;
    }
    ck_assert_ptr_nonnull(berths[0].address);
    ck_assert_ptr_null(berths[1].address);
    ck_assert_uint_eq(slabs.used, SLAB);
}
END_TEST

START_TEST(pinned_slabs_refuse)
{
    static lm_slabs slabs;
    static lm_berth berths[5];
    ck_assert(!lm_slabs_place(&slabs, &berths[0], 1, evict, &slabs));
    lm_slabs_add(&slabs, device, SLAB);
    for (size_t i = 0; i < LM_COUNT(berths); i++) {
        berths[i].pinned = true;
        ck_assert_int_eq(lm_slabs_place(&slabs, &berths[i], SLAB / 4, evict, &slabs), i < 4);
    }
}
END_TEST

static lm_work tiles(lm_coder coder, uint64_t count)
{
    lm_work work = {.cells = count};
    work.coded[coder] = 15000 * count;
    return work;
}

static lm_router taught(lm_coder coder, double cpu_seconds, double gpu_seconds)
{
    lm_router router = lm_router_make(0);
    const lm_work one = tiles(coder, 1);
    for (int i = 0; i < 60; i++) {
        lm_router_observe_cpu(&router, &one, cpu_seconds);
        lm_router_observe_gpu(&router, &one, gpu_seconds);
    }
    return router;
}

static const lm_load IDLE = {.threads = 16, .lanes = 4, .free_lanes = 4, .jobs = 1};

START_TEST(a_lone_tile_goes_where_it_was_faster)
{
    const lm_work one = tiles((lm_coder)_i, 1), many = tiles((lm_coder)_i, 64);
    lm_router router = taught((lm_coder)_i, 4e-3, 2e-3);
    ck_assert(lm_router_prefers_gpu(&router, &one, &IDLE));
    router = taught((lm_coder)_i, 2e-3, 4e-3);
    ck_assert(!lm_router_prefers_gpu(&router, &one, &IDLE));
    ck_assert(lm_router_prefers_gpu(&router, &many, &IDLE));
}
END_TEST

START_TEST(the_loser_is_tried_now_and_then)
{
    const lm_work one = tiles(LM_CODER_PART1, 1);
    lm_router router = taught(LM_CODER_PART1, 2e-3, 4e-3);
    lm_load load = IDLE;
    int tries = 0;
    for (int i = 0; i < 1000; i++) {
        load.now = i * 0.01;
        tries += lm_router_prefers_gpu(&router, &one, &load);
    }
    ck_assert_int_ge(tries, 5);
    ck_assert_int_le(tries, 25);
}
END_TEST

START_TEST(cores_help_a_saturated_gpu_only_while_they_keep_up)
{
    const lm_work one = tiles(LM_CODER_PART1, 1);
    lm_router router = taught(LM_CODER_PART1, 3e-3, 3e-3);
    lm_load load = {.threads = 16, .lanes = 4, .jobs = 2000, .gpu_jobs = 500};
    load.gpu_work = tiles(LM_CODER_PART1, 500);
    ck_assert(!lm_router_prefers_gpu(&router, &one, &load));
    load.feeding = 100;
    ck_assert(lm_router_prefers_gpu(&router, &one, &load));
    load.feeding = 0;
    load.cpu_tasks = 4;
    ck_assert(lm_router_prefers_gpu(&router, &one, &load));
}
END_TEST

START_TEST(tiles_go_before_bulk_work_which_never_starves)
{
    lm_link bulk[2] = {0}, views[2 * LM_HUMBLE_TURN] = {0};
    lm_queue queue = {0};
    for (size_t i = 0; i < LM_COUNT(bulk); i++) {
        lm_list_append(&queue.ranks[LM_RANK_BULK], &bulk[i]);
    }
    for (size_t i = 0; i < LM_COUNT(views); i++) {
        lm_list_append(&queue.ranks[LM_RANK_VIEW], &views[i]);
    }
    for (size_t turn = 1; turn <= LM_COUNT(views); turn++) {
        const size_t humble = turn / LM_HUMBLE_TURN;
        ck_assert_ptr_eq(lm_queue_pop(&queue),
                         turn % LM_HUMBLE_TURN ? &views[turn - 1 - humble] : &bulk[humble - 1]);
    }
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("parts");
    tcase_add_test(tests, berths_never_overlap_and_pinned_ones_stay);
    tcase_add_test(tests, a_berth_in_use_outlives_a_scan);
    tcase_add_test(tests, pinned_slabs_refuse);
    tcase_add_loop_test(tests, a_lone_tile_goes_where_it_was_faster, 0, LM_CODER_COUNT);
    tcase_add_test(tests, the_loser_is_tried_now_and_then);
    tcase_add_test(tests, cores_help_a_saturated_gpu_only_while_they_keep_up);
    tcase_add_test(tests, tiles_go_before_bulk_work_which_never_starves);
    Suite *suite = suite_create("engine");
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
