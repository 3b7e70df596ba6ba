#include "decoder/block/block.h"

#include "base/cpu.h"
#include "decoder/block/passes.h"
#include "decoder/block/reference.h"

static void run_pass(lm_passes *passes, lm_pass kind)
{
#if LM_HAVE_AVX2
    if (lm_cpu_has_avx2()) {
        lm_passes_run_bmi2(passes, kind);
        return;
    }
#endif
    lm_passes_run(passes, kind);
}

static void start_groups(lm_passes *passes, const lm_block *block)
{
    const uint32_t across = passes->groups_across;
    memset(passes->groups, 0, (passes->stripes + 2) * (across + 1) * sizeof(lm_group));
    const uint64_t last_columns = UINT64_MAX >> 4 * (LM_GROUP_COLUMNS * across - block->width);
    for (uint32_t stripe = 0; stripe < passes->stripes; stripe++) {
        const uint32_t rows = LM_MIN(4, block->height - 4 * stripe);
        lm_group *groups = passes->groups + (stripe + 1) * (across + 1);
        for (uint32_t i = 0; i < across; i++) {
            groups[i].insignificant = LM_TOP_ROW * ((1U << rows) - 1);
        }
        groups[across - 1].insignificant &= last_columns;
    }
}

static void start_samples(lm_passes *passes, const lm_block *block)
{
    const int32_t pitch = 4 * (block->width + 1);
    memset(passes->samples, 0, ((passes->stripes + 2) * pitch + 4) * sizeof(lm_neighbours));
    passes->pitch = pitch;
    for (uint32_t row = 0; row < 4; row++) {
        passes->rows[row] = (lm_row){-1, 1, row * (size_t)block->stride};
    }
    const bool causal = block->style & LM_STYLE_CAUSAL;
    passes->rows[0].above = causal ? 0 : 3 - pitch;
    passes->rows[3].below = pitch - 3;
    passes->seen_from_above = causal ? 0 : LM_BOTTOM_ROW;
}

static void start(lm_passes *passes, const lm_block *block, uint32_t *scratch)
{
    passes->lookup = lm_block_lookup_get();
    passes->zero_contexts = passes->lookup->zero_contexts[block->orientation];
    passes->coefficients = scratch + block->offset;
    passes->stride = block->stride;
    passes->stripes = lm_ceil_div(block->height, 4);
    passes->groups_across = lm_ceil_div(block->width, LM_GROUP_COLUMNS);
    start_groups(passes, block);
    start_samples(passes, block);
    for (size_t y = 0; y < block->height; y++) {
        memset(passes->coefficients + y * block->stride, 0, block->width * sizeof(uint32_t));
    }
}

static lm_damage check_segmentation(lm_passes *passes)
{
    lm_scan scan = {.passes = passes, .coder = passes->coder};
    uint32_t symbol = 0;
    for (int i = 0; i < 4; i++) {
        symbol = 2 * symbol + lm_scan_decide(&scan, LM_CONTEXT_UNIFORM);
    }
    passes->coder = scan.coder;
    return lm_segmentation_damage(symbol);
}

static lm_damage run_passes(lm_passes *passes, const lm_block *block, uint32_t first, uint32_t end)
{
    lm_damage worst = LM_INTACT;
    for (uint32_t pass = first; pass < end; pass++) {
        if (pass == 0 || (block->style & LM_STYLE_RESET)) {
            memcpy(passes->contexts, passes->lookup->initial, sizeof passes->contexts);
        }
        passes->plane = lm_pass_plane(block, pass);
        run_pass(passes, lm_pass_kind(pass));
        if ((block->style & LM_STYLE_SEGMENTATION) && lm_pass_kind(pass) == LM_PASS_CLEANUP) {
            const lm_damage damage = check_segmentation(passes);
            worst = LM_MAX(worst, damage);
        }
    }
    return worst;
}

static lm_damage run_segment(lm_passes *passes, const lm_fragment *fragment, const lm_block *block,
                             lm_segment_end *end)
{
    const lm_segment *segment = &lm_fragment_segments(fragment)[block->first_segment + end->index];
    const uint8_t *bytes = lm_fragment_at(fragment, segment->offset);
    const uint32_t first = end->passes;
    passes->coder = lm_coder_start(&passes->input, bytes, lm_pass_is_raw(block, first));
    end->passes = LM_MIN(first + segment->passes, lm_pass_limit(block));
    const lm_damage in_passes = run_passes(passes, block, first, end->passes);
    end->spare_bits = lm_segment_bits(bytes, segment->length) -
                      (int32_t)lm_coder_used_bits(&passes->coder, &passes->input);
    end->code = (uint32_t)(passes->coder.c >> LM_CODER_HIGH);
    const lm_damage at_end = lm_segment_damage(fragment, block, end);
    return LM_MAX(in_passes, at_end);
}

lm_damage lm_block_decode(const lm_fragment *fragment, const lm_block *block, uint32_t *scratch)
{
    lm_passes passes;
    start(&passes, block, scratch);
    lm_damage worst = LM_INTACT;
    for (lm_segment_end end = {0}; end.index < block->segment_count; end.index++) {
        const lm_damage damage = run_segment(&passes, fragment, block, &end);
        worst = LM_MAX(worst, damage);
    }
    lm_block_undo_roi(block, scratch);
    return worst;
}
