#include "decoder/j2k.h"

#include "decoder/codestream/planner.h"

#include <stdlib.h>

enum {
    /* Enough that a slide's tile needs no allocation but its fragment. */
    STACK_WORDS = (48 << 10) / sizeof(uint64_t),
};

struct lm_j2k {
    lm_reader reader;
    lm_budget *budget;
    size_t charged;
    lm_arena arena;
    lm_header header;
    lm_index_store *store;
};

/* A parser with its first memory. */
typedef struct {
    lm_parser parser;
    lm_error unread; /* the parser always has an error to fill */
    uint64_t memory[STACK_WORDS];
} call;

static lm_parser *start_call(call *c, lm_input input, lm_error *error)
{
    c->parser = (lm_parser){
        .input = input,
        .arena = lm_arena_start(c->memory, sizeof c->memory, LM_MAX_WORKING_BYTES),
        .effort = LM_FIRST_EFFORT,
        .error = error ? error : &c->unread,
    };
    return &c->parser;
}

static void end_call(call *c)
{
    lm_arena_release(&c->parser.arena);
    lm_input_release(&c->parser.input);
}

static bool charge_header(lm_j2k *j2k, lm_error *error)
{
    const size_t bytes = sizeof *j2k + j2k->arena.bytes;
    if (!lm_budget_reserve(j2k->budget, bytes)) {
        return lm_fail(error, LM_ERROR_BUSY, "no memory for the JPEG 2000 header");
    }
    j2k->charged = bytes;
    return true;
}

lm_j2k *lm_j2k_open(const lm_reader *reader, lm_budget *budget, lm_error *error)
{
    lm_j2k *j2k = calloc(1, sizeof *j2k);
    if (!j2k) {
        (void)lm_fail_memory(error);
        return NULL;
    }
    j2k->reader = *reader;
    j2k->budget = budget;
    j2k->arena = lm_arena_start(NULL, 0, LM_MAX_HEADER_BYTES);
    call c;
    lm_parser *parser = start_call(&c, lm_input_from_reader(reader), error);
    if (lm_header_read(parser, &j2k->arena, &j2k->header) && charge_header(j2k, error)) {
        j2k->store = lm_index_store_create(&j2k->header, budget, error);
    }
    end_call(&c);
    if (!j2k->store) {
        lm_j2k_close(j2k);
        return NULL;
    }
    return j2k;
}

void lm_j2k_close(lm_j2k *j2k)
{
    if (!j2k) {
        return;
    }
    lm_index_store_destroy(j2k->store);
    lm_arena_release(&j2k->arena);
    lm_budget_release(j2k->budget, j2k->charged);
    free(j2k);
}

const lm_j2k_info *lm_j2k_describe(const lm_j2k *j2k)
{
    return &j2k->header.info;
}

bool lm_j2k_unmap(lm_j2k *j2k, lm_j2k_mapping *mapping)
{
    return lm_picture_unmap(&j2k->header.info, &j2k->header.picture, mapping);
}

lm_fragment *lm_j2k_plan(lm_j2k *j2k, const lm_j2k_window *window, lm_error *error)
{
    call c;
    lm_parser *parser = start_call(&c, lm_input_from_reader(&j2k->reader), error);
    lm_fragment *fragment = lm_plan_window(parser, &j2k->header, j2k->store, window);
    end_call(&c);
    return fragment;
}

/* A container does not know whether the stream calls its last sample opacity. */
static bool check_expected(lm_parser *parser, const lm_layout *found, const lm_layout *expected)
{
    const int samples = found->bands + found->alpha;
    const int expected_samples = expected->bands + expected->alpha;
    if (found->width != expected->width || found->height != expected->height) {
        return lm_damaged(parser,
                          "the codestream is %u x %u pixels, but its container says %u x %u",
                          found->width, found->height, expected->width, expected->height);
    }
    if (samples != expected_samples) {
        return lm_damaged(parser, "the codestream has %d components, but its container says %d",
                          samples, expected_samples);
    }
    return found->type == expected->type ||
           lm_damaged(parser, "the codestream's sample size or sign differs from its container's");
}

static lm_fragment *plan_whole(lm_parser *parser, const lm_j2k_expectation *expected)
{
    lm_header header;
    if (!lm_header_read(parser, &parser->arena, &header) ||
        !check_expected(parser, &header.info.picture, &expected->picture)) {
        return NULL;
    }
    header.info.picture = expected->picture;
    lm_j2k_window window = {.reduction = expected->reduction, .ycc = expected->ycc};
    lm_j2k_size(&header.info, &window, &window.width, &window.height);
    return lm_plan_window(parser, &header, NULL, &window);
}

lm_fragment *lm_j2k_plan_bytes(const uint8_t *bytes, size_t size,
                               const lm_j2k_expectation *expected, lm_error *error)
{
    call c;
    lm_parser *parser = start_call(&c, lm_input_from_memory(bytes, (lm_extent){0, size}), error);
    lm_fragment *fragment = plan_whole(parser, expected);
    end_call(&c);
    return fragment;
}
