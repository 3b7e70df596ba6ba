/* Lays the packets of an OpenJPEG stream out anew, with syntax that OpenJPEG cannot write. */
#ifndef LM_TESTS_CODESTREAM_REWRITE_H
#define LM_TESTS_CODESTREAM_REWRITE_H

#include "tests/codestream/writer.h"

typedef enum {
    TEST_ABSENT,
    TEST_RIGHT,
    TEST_WRONG,
} test_pointer;

typedef struct {
    uint32_t parts;        /* tile-parts a tile, the tiles taking turns; some may be empty */
    uint32_t packed;       /* 0, LM_PPM or LM_PPT */
    uint32_t segment_size; /* of the data in each PPM, PPT or PLT segment, where 256 hold it all */
    test_pointer tlm, plt, part_count;
    bool sop;            /* on every other packet */
    bool open_ended;     /* Psot is 0 in the last tile-part */
    bool idle_markers;   /* 0xFF30, COM, CRG and PLM, which change nothing */
    bool coding_in_tile; /* the main header's COD, QCD and RGN are wrong, and each tile's right */
    /* 0 for none. 1 or 2: the packets follow random progressions, stated in the main header or bit
     * by bit in tile-parts. The options must give every resolution one precinct. */
    uint32_t poc;
} test_rewriting;

/* A random stream, and the same coded data rewritten at random. */
void test_random_rewriting(test_random *random, uint32_t largest, test_bytes *original,
                           test_bytes *rewritten);

/* `options` made `original`: a bare codestream in LRCP order, with SOP and EPH and nothing else. */
test_bytes test_rewrite(const test_bytes *original, const test_j2k_options *options,
                        const test_rewriting *how, test_random *random);

#endif
