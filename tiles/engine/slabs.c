#include "tiles/engine/slabs.h"

enum {
    ALIGNMENT = 256,
    MOST_PASSES = 4096, /* over berths that stay: this runs under the engine's lock */
};

void lm_slabs_add(lm_slabs *slabs, uint8_t *address, size_t size)
{
    lm_slab *slab = &slabs->slabs[slabs->count++];
    slab->start = (lm_berth){.address = address, .pinned = true};
    slab->end = (lm_berth){.address = address + size, .pinned = true, .ends_slab = true};
    lm_list_append(&slabs->berths, &slab->start.link);
    lm_list_append(&slabs->berths, &slab->end.link);
    slabs->capacity += size;
    if (!slabs->hand) {
        slabs->hand = &slab->start;
    }
}

static lm_berth *ahead_of_hand(const lm_slabs *slabs)
{
    const lm_link *next = slabs->hand->link.next;
    return LM_OWNER(next ? next : slabs->berths.first, lm_berth, link);
}

static size_t room_at_hand(const lm_slabs *slabs)
{
    const lm_berth *hand = slabs->hand;
    return hand->ends_slab ? 0
                           : (size_t)(ahead_of_hand(slabs)->address - hand->address) - hand->size;
}

bool lm_slabs_place(lm_slabs *slabs, lm_berth *berth, size_t bytes, lm_berth_evictor *evict,
                    void *context)
{
    const size_t size = lm_align(bytes, ALIGNMENT);
    if (size > slabs->capacity / 4) {
        return false;
    }
    size_t passes = LM_MIN(2 * slabs->berths.count, MOST_PASSES);
    while (room_at_hand(slabs) < size) {
        lm_berth *next = ahead_of_hand(slabs);
        if (!next->pinned && !next->hot) {
            evict(context, next);
        } else if (passes-- > 0) {
            next->hot = false;
            slabs->hand = next;
        } else {
            return false;
        }
    }
    berth->address = slabs->hand->address + slabs->hand->size;
    berth->size = size;
    lm_list_insert(&slabs->berths, &slabs->hand->link, &berth->link);
    slabs->hand = berth;
    slabs->used += size;
    return true;
}

void lm_slabs_vacate(lm_slabs *slabs, lm_berth *berth)
{
    if (!berth->address) {
        return;
    }
    if (slabs->hand == berth) {
        slabs->hand = LM_OWNER(berth->link.previous, lm_berth, link);
    }
    lm_list_remove(&slabs->berths, &berth->link);
    slabs->used -= berth->size;
    berth->address = NULL;
}
