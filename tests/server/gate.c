/* Which requests a gate refuses at once, on a clock that the test sets. */
#include "server/http/gate.h"
#include "tests/support/support.h"

enum {
    SERVED = 400,
    WAITING = 100,
    CROWD = 1,
    NEWCOMER = 2,
};

static const double PACE = 0.01;

static lm_gate gate;
static lm_pass passes[SERVED + WAITING];

/* One client keeps a backlog of a second. */
static void serve_a_crowd(void)
{
    gate = (lm_gate){.least = 1, .window = 1};
    for (size_t i = 0; i < LM_COUNT(passes); i++) {
        passes[i].ticket.client = CROWD;
        lm_line_join(&gate.line, &passes[i].ticket, 0);
    }
    for (int i = 1; i <= SERVED; i++) {
        lm_gate_cancel(&gate, lm_gate_admit(&gate, i * PACE));
    }
}

static size_t count_refusals(void)
{
    size_t count = 0;
    while (count < 100 * (size_t)SERVED && lm_gate_refuse(&gate, CROWD, 0)) {
        count++;
    }
    return count;
}

START_TEST(only_those_who_would_wait_too_long_are_refused)
{
    ck_assert(lm_gate_refuse(&gate, CROWD, 0.9 * WAITING * PACE));
    ck_assert(!lm_gate_refuse(&gate, CROWD, 1.1 * WAITING * PACE));
    ck_assert(!lm_gate_refuse(&gate, NEWCOMER, 2 * PACE));
}
END_TEST

START_TEST(each_admission_pays_for_twelve_refusals_early_or_late)
{
    ck_assert_uint_lt(count_refusals(), 12 * (size_t)SERVED);
    ck_assert_ptr_nonnull(lm_gate_admit(&gate, (SERVED + 1) * PACE));
    ck_assert_ptr_nonnull(lm_gate_expire(&gate, 1));
    ck_assert_uint_eq(count_refusals(), 11);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("refusals");
    tcase_add_checked_fixture(tests, serve_a_crowd, NULL);
    tcase_add_test(tests, only_those_who_would_wait_too_long_are_refused);
    tcase_add_test(tests, each_admission_pays_for_twelve_refusals_early_or_late);
    Suite *suite = suite_create("gate");
    suite_add_tcase(suite, tests);
    return test_run(suite);
}
