#include "tiles/engine/slabs.h"

enum {
    ALIGNMENT = 256,
    MOST_PASSES = 4096, /* over extents that stay: this runs under the engine's lock */
};

void lm_slabs_add(lm_slabs *slabs, uint8_t *address, size_t size)
{
    lm_slab *slab = &slabs->slabs[slabs->count++];
    slab->start = (lm_extent){.address = address, .pinned = true};
    slab->end = (lm_extent){.address = address + size, .pinned = true, .ends_slab = true};
    lm_list_append(&slabs->extents, &slab->start.link);
    lm_list_append(&slabs->extents, &slab->end.link);
    slabs->capacity += size;
    if (!slabs->hand) {
        slabs->hand = &slab->start;
    }
}

static lm_extent *ahead_of_hand(const lm_slabs *slabs)
{
    const lm_link *next = slabs->hand->link.next;
    return LM_OWNER(next ? next : slabs->extents.first, lm_extent, link);
}

static size_t room_at_hand(const lm_slabs *slabs)
{
    const lm_extent *hand = slabs->hand;
    return hand->ends_slab ? 0
                           : (size_t)(ahead_of_hand(slabs)->address - hand->address) - hand->size;
}

bool lm_slabs_place(lm_slabs *slabs, lm_extent *extent, size_t bytes, lm_extent_evictor *evict,
                    void *context)
{
    const size_t size = lm_align(bytes, ALIGNMENT);
    if (size > slabs->capacity / 4) {
        return false;
    }
    size_t passes = LM_MIN(2 * slabs->extents.count, MOST_PASSES);
    while (room_at_hand(slabs) < size) {
        lm_extent *next = ahead_of_hand(slabs);
        if (!next->pinned && !next->hot) {
            evict(context, next);
        } else if (passes-- > 0) {
            next->hot = false;
            slabs->hand = next;
        } else {
            return false;
        }
    }
    extent->address = slabs->hand->address + slabs->hand->size;
    extent->size = size;
    lm_list_insert(&slabs->extents, &slabs->hand->link, &extent->link);
    slabs->hand = extent;
    slabs->used += size;
    return true;
}

void lm_slabs_vacate(lm_slabs *slabs, lm_extent *extent)
{
    if (!extent->address) {
        return;
    }
    if (slabs->hand == extent) {
        slabs->hand = LM_OWNER(extent->link.previous, lm_extent, link);
    }
    lm_list_remove(&slabs->extents, &extent->link);
    slabs->used -= extent->size;
    extent->address = NULL;
}
