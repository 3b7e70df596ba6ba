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
    size_t least, window; /* how many may be inside */
    lm_list inside;       /* oldest first */
    size_t slow;          /* inside as well, but for so long that they no longer count */
} lm_gate;

/* Lets in the next of the line if there is room, or returns NULL. */
lm_pass *lm_gate_admit(lm_gate *gate, double now);

/* Takes back the pass of a request that was worked on, and learns from how long that took. */
void lm_gate_leave(lm_gate *gate, lm_pass *pass, double now);

/* Takes back a pass that was not used. */
void lm_gate_cancel(lm_gate *gate, lm_pass *pass);

#endif
