#include "server/http/gate.h"

#include "base/portable.h"

/* Seconds inside. The window grows while answers are prompt, and shrinks while they are late. */
static const double PROMPT = 0.05, LATE = 0.1;

/* A view that takes this long is built from many cells, in steps that the engine ranks below other
 * views. A few of those must not keep the others out. */
static const double SLOW = 0.25;

enum {
    SLOW_WINDOWS = 4,
    PACE_MEMORY = 64, /* admissions */
    /* Clients that ask again at once would turn all cores to refusing them. So beyond this many
     * refusals for each request that is served, they wait for theirs. */
    REFUSALS_A_PASS = 12,
};

static void note_admission(lm_gate *gate, const lm_pass *pass, double now)
{
    const double seconds = now - LM_MAX(gate->admitted_at, pass->ticket.since);
    gate->pace += (seconds - gate->pace) / PACE_MEMORY;
    gate->admitted_at = now;
    gate->refusals =
        LM_MIN(gate->refusals + REFUSALS_A_PASS, (size_t)REFUSALS_A_PASS * PACE_MEMORY);
}

bool lm_gate_refuse(lm_gate *gate, uint8_t client, double seconds)
{
    const bool refuses =
        gate->refusals > 0 && (double)lm_line_ahead(&gate->line, client) * gate->pace > seconds;
    gate->refusals -= refuses;
    return refuses;
}

lm_ticket *lm_gate_expire(lm_gate *gate, double moment)
{
    lm_ticket *ticket = lm_line_expire(&gate->line, moment);
    gate->refusals -= ticket && gate->refusals > 0;
    return ticket;
}

static void set_aside_slow(lm_gate *gate, double now)
{
    while (gate->inside.first) {
        lm_pass *oldest = LM_OWNER(gate->inside.first, lm_pass, ticket.link);
        if (now - oldest->entered < SLOW) {
            return;
        }
        lm_list_pop(&gate->inside);
        oldest->slow = true;
        gate->slow++;
    }
}

lm_pass *lm_gate_admit(lm_gate *gate, double now)
{
    set_aside_slow(gate, now);
    if (gate->inside.count >= gate->window) {
        return NULL;
    }
    /* Clients that have nothing inside are not kept waiting by the slow requests of others. */
    const uint32_t most = gate->slow < SLOW_WINDOWS * gate->least ? UINT32_MAX : 1;
    lm_pass *pass = LM_OWNER(lm_line_start(&gate->line, most), lm_pass, ticket);
    if (pass) {
        note_admission(gate, pass, now);
        pass->entered = now;
        pass->slow = false;
        lm_list_append(&gate->inside, &pass->ticket.link);
    }
    return pass;
}

void lm_gate_cancel(lm_gate *gate, lm_pass *pass)
{
    lm_line_finish(&gate->line, &pass->ticket);
    if (pass->slow) {
        gate->slow--;
    } else {
        lm_list_remove(&gate->inside, &pass->ticket.link);
    }
}

void lm_gate_leave(lm_gate *gate, lm_pass *pass, double now)
{
    lm_gate_cancel(gate, pass);
    const double seconds = now - pass->entered;
    const bool is_wanted = gate->line.by_age.count > 0;
    if (!is_wanted && gate->inside.count == 0) {
        /* The next burst may be of far more costly work. */
        gate->window = gate->least;
    } else if (seconds > LATE) {
        gate->window -= gate->window > gate->least;
    } else if (seconds < PROMPT) {
        gate->window += is_wanted;
    }
}
