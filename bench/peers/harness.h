/* What a peer decoder gives the timing harness. A peer ends the program when anything fails. */
#ifndef LM_BENCH_PEERS_HARNESS_H
#define LM_BENCH_PEERS_HARNESS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    uint8_t *data;
    size_t size;
} lm_peer_bytes;

typedef struct lm_peer lm_peer;

/* Called once, first. Returns the library's version. */
const char *lm_peer_start(void);

/* One for each thread, used by that thread alone. `depth` is the work that it may have in flight:
 * CUDA streams, or threads that share an image's tiles. */
lm_peer *lm_peer_create(unsigned depth);
void lm_peer_destroy(lm_peer *peer);

/* May return before the pixels have arrived. */
void lm_peer_decode(lm_peer *peer, lm_peer_bytes codestream);

/* Waits for every decode. Returns the last one's planes, which the peer owns. */
lm_peer_bytes lm_peer_finish(lm_peer *peer);

/* The harness's: zeroed memory, or the program ends. */
void *lm_peer_allocate(size_t count, size_t size);

#ifdef __cplusplus
}
#endif

#endif
