/* Lets only as many requests into the engine as it answers promptly. The others wait here, where
 * they can still be reordered, dropped or refused at no cost. Each HTTP thread has gates of its
 * own, so they need no lock. */
#ifndef LM_SERVER_HTTP_GATE_H
#define LM_SERVER_HTTP_GATE_H

#include "server/http/line.h"

typedef struct {
    lm_ticket ticket;
    double entered;
    bool slow;
} lm_pass;

typedef struct {
    lm_line line;
    size_t least, window;     /* how many may be inside */
    lm_list inside;           /* oldest first */
    size_t slow;              /* inside as well, but for so long that they no longer count */
    double admitted_at, pace; /* the last admission, and the mean seconds that one takes */
    size_t refusals;          /* how many may still be refused at once */
} lm_gate;

/* Lets in the next of the line if there is room, or returns NULL. */
lm_pass *lm_gate_admit(lm_gate *gate, double now);

/* Whether to refuse a client's new request at once, since it would wait longer than `seconds`. */
bool lm_gate_refuse(lm_gate *gate, uint8_t client, double seconds);

/* Takes the oldest of the line if it joined before `moment`, or returns NULL. */
lm_ticket *lm_gate_expire(lm_gate *gate, double moment);

/* Takes back the pass of a request that was worked on, and learns from how long that took. */
void lm_gate_leave(lm_gate *gate, lm_pass *pass, double now);

/* Takes back a pass that was not used. */
void lm_gate_cancel(lm_gate *gate, lm_pass *pass);

#endif
