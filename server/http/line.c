#include "server/http/line.h"

#include "base/portable.h"

void lm_line_join(lm_line *line, lm_ticket *ticket, double now)
{
    lm_party *party = &line->parties[ticket->client];
    if (party->waiting.count == 0) {
        lm_list_append(&line->turns, &party->turn);
    }
    ticket->since = now;
    lm_list_append(&party->waiting, &ticket->link);
    lm_list_append(&line->by_age, &ticket->age_link);
}

void lm_line_leave(lm_line *line, lm_ticket *ticket)
{
    lm_party *party = &line->parties[ticket->client];
    lm_list_remove(&party->waiting, &ticket->link);
    lm_list_remove(&line->by_age, &ticket->age_link);
    if (party->waiting.count == 0) {
        lm_list_remove(&line->turns, &party->turn);
    }
}

lm_ticket *lm_line_start(lm_line *line, uint32_t most)
{
    for (lm_link *turn = line->turns.first; turn; turn = turn->next) {
        lm_party *party = LM_OWNER(turn, lm_party, turn);
        if (party->running < most) {
            lm_ticket *ticket = LM_OWNER(party->waiting.first, lm_ticket, link);
            party->running++;
            lm_list_remove(&line->turns, turn);
            lm_list_append(&line->turns, turn);
            lm_line_leave(line, ticket);
            return ticket;
        }
    }
    return NULL;
}

void lm_line_finish(lm_line *line, const lm_ticket *ticket)
{
    line->parties[ticket->client].running--;
}

lm_ticket *lm_line_expire(lm_line *line, double moment)
{
    lm_ticket *oldest = LM_OWNER(line->by_age.first, lm_ticket, age_link);
    if (!oldest || oldest->since >= moment) {
        return NULL;
    }
    lm_line_leave(line, oldest);
    return oldest;
}

double lm_line_wait(const lm_line *line, double now)
{
    return line->by_age.first ? now - LM_OWNER(line->by_age.first, lm_ticket, age_link)->since : 0;
}

size_t lm_line_ahead(const lm_line *line, uint8_t client)
{
    const size_t rounds = line->parties[client].waiting.count + 1;
    return LM_MIN(rounds * line->turns.count, line->by_age.count);
}
