/* The event timeline: four bytes an event, up to a budget. */
#include "core.h"

static uint64_t budget, last_allowed, last_ticks;
static bool in_gap;

void timeline_reset(uint64_t events, uint64_t now)
{
    budget = last_allowed = events;
    last_ticks = now;
    in_gap = events == 0;
}

/* A long warm-up must not use up the budget of the window that follows it. */
void timeline_renew_budget(void)
{
    last_allowed = mapped->header.event_count + budget;
    in_gap = budget == 0;
}

static __attribute__((noinline)) void flush(void)
{
    uint64_t began = read_ticks();
    store_append(RECORD_EVENTS, NULL, 0, mapped->events, sizeof mapped->events);
    mapped->sites[mapped->header.live_site].own_ticks += read_ticks() - began;
}

static inline void put(uint32_t code, uint64_t ticks)
{
    uint64_t count = mapped->header.event_count;
    mapped->events[count % BUFFERED_EVENTS] = code << 16 | (uint16_t)ticks;
    __atomic_store_n(&mapped->header.event_count, ++count, __ATOMIC_RELEASE);
    if (UNLIKELY(count % BUFFERED_EVENTS == 0))
        flush();
}

void timeline_add(uint32_t code, uint64_t now)
{
    if (UNLIKELY(mapped->header.event_count >= last_allowed)) {
        if (in_gap)
            return;
        in_gap = true;
        code = EVENT_GAP;
    }
    uint64_t ticks = now - last_ticks;
    last_ticks = now;
    if (UNLIKELY(ticks >> 16)) {
        if (ticks >> 32)
            put(EVENT_ADVANCE_32, ticks >> 32);
        put(EVENT_ADVANCE_16, ticks >> 16);
    }
    put(code, ticks);
}
