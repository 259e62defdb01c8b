/* Charges time to sites. One thread at a time owns the process's clock, so the sites that are not
 * "aside" sum to wall time exactly. */
#include "core.h"

#include <dlfcn.h>

/* A bucket lasts a quarter of a second, or 1/128 of the run so far: a day makes about 1,100. */
enum { SHORTEST_BUCKET_TICKS = 1 << 25, BUCKETS_PER_AGE = 128 };

Tracer tracer;
Thread main_thread;
uint64_t maintenance_due;
__thread Thread *this_thread;

static Thread *owner;
static Thread *guests; /* other threads with an open operation, the latest to open one first */
static uint64_t bucket_due;
static bool pace_is_due;

void ledger_begin(uint64_t timeline_budget)
{
    uint64_t start = mapped->header.start.ticks;
    tracer.recording = tracer.timing = true;
    owner = &main_thread;
    guests = NULL;
    bucket_due = maintenance_due = start + SHORTEST_BUCKET_TICKS;
    sites_reset();
    timeline_reset(timeline_budget, start);
    mapped->header.live_phase = tracer.phase;
    mapped->header.live_site = site_for(main_thread.operation, LAYER_PYTHON, false);
    mapped->sites[mapped->header.live_site].own_ticks = read_ticks() - start;
    timeline_add(mapped->header.live_site, start);
}

static __attribute__((noinline)) void maintain(uint64_t now)
{
    uint64_t began = read_ticks(); /* not `now`: a flush since then has counted itself */
    heartbeat_start();
    if (pace_is_due && tracer.timing && this_thread == &main_thread && owner == &main_thread && !guests) {
        uint64_t ticks = pace_measure();
        mapped->header.pace_ticks += ticks;
        mapped->header.pace_samples++;
    }
    pace_is_due = false;
    if (now >= bucket_due) {
        sites_write_bucket();
        uint64_t width = (now - mapped->header.start.ticks) / BUCKETS_PER_AGE;
        bucket_due = now + (width > SHORTEST_BUCKET_TICKS ? width : SHORTEST_BUCKET_TICKS);
    }
    maintenance_due = bucket_due;
    mapped->sites[mapped->header.live_site].own_ticks += read_ticks() - began;
}

void ledger_wake(void)
{
    maintenance_due = 0;
}

void ledger_sample_pace_soon(void)
{
    pace_is_due = true;
    ledger_wake();
}

static inline void hand_over(Site *from, Site *to, uint64_t ticks, bool at_operation)
{
    from->ticks += ticks;
    from->intervals++;
    from->switches += at_operation;
    to->entries += from->layer != to->layer || at_operation;
}

static inline Site *advance_clock(const Thread *thread, bool at_operation)
{
    Header *header = &mapped->header;
    uint16_t next = site_for(thread->operation, thread->callable, false);
    uint64_t now = read_ticks(), since = header->live_since;
    if (UNLIKELY(now < since)) /* cores may disagree by a few cycles */
        now = since;
    Site *site = &mapped->sites[next];
    header->live_since = now;
    hand_over(&mapped->sites[header->live_site], site, now - since, at_operation);
    header->live_site = next;
    if (site->operation == OPERATION_PENDING_IDLE || site->operation == OPERATION_PENDING_ACTING)
        sites_hold_pending(next);
    timeline_add(next, now);
    if (UNLIKELY(now >= maintenance_due))
        maintain(now);
    return site;
}

static void advance_aside(Thread *thread, bool at_operation)
{
    if (thread == &main_thread)
        return;
    uint16_t next = thread != owner && thread->depth ? site_for(thread->operation, thread->callable, true) : NO_SITE;
    uint64_t now = read_ticks();
    Site nowhere = {.layer = LAYERS};
    hand_over(thread->aside_site == NO_SITE ? &nowhere : &mapped->sites[thread->aside_site],
              next == NO_SITE ? &nowhere : &mapped->sites[next],
              now > thread->aside_since ? now - thread->aside_since : 0, at_operation);
    thread->aside_site = next;
    thread->aside_since = now;
}

/* The main thread lends the clock while it waits, or while its native call runs Python on a thread of
 * the library's. Beside a thread of the program's own, a native call is real work and keeps it. */
static Thread *rightful_owner(void)
{
    uint8_t layer = callables[main_thread.callable].layer;
    if (layer == LAYER_PYTHON)
        return &main_thread;
    for (Thread *guest = guests; guest && guest->last_opened > main_thread.last_opened; guest = guest->next_guest)
        if (layer == LAYER_WAIT || guest->is_foreign)
            return guest;
    return &main_thread;
}

static __attribute__((noinline)) Site *stamp_among_threads(Thread *thread, bool at_operation)
{
    Thread *previous = owner;
    owner = rightful_owner();
    advance_aside(thread, at_operation);
    if (previous != owner) {
        if (previous != thread)
            advance_aside(previous, false);
        if (owner != thread)
            advance_aside(owner, false);
    }
    if (previous != owner || thread == owner)
        advance_clock(owner, at_operation);
    return ledger_current_site(thread);
}

/* Call after a thread's operation or callable has changed. */
Site *ledger_stamp(Thread *thread, bool at_operation)
{
    if (LIKELY(thread == &main_thread && !guests && owner == thread))
        return advance_clock(thread, at_operation);
    return stamp_among_threads(thread, at_operation);
}

Site *ledger_current_site(Thread *thread)
{
    static Site uncounted;
    if (thread == owner)
        return &mapped->sites[mapped->header.live_site];
    return thread == &main_thread || thread->aside_site == NO_SITE ? &uncounted : &mapped->sites[thread->aside_site];
}

/* Put a thread first among the guests, or drop it if it has no operation left. */
void ledger_promote(Thread *thread)
{
    for (Thread **link = &guests; *link; link = &(*link)->next_guest)
        if (*link == thread) {
            *link = thread->next_guest;
            break;
        }
    if (thread->depth) {
        thread->next_guest = guests;
        guests = thread;
    } else if (owner == thread && !tracer.timing) {
        owner = &main_thread; /* no stamp will follow, and the thread may be freed */
    }
}

static void stamp_every_thread(void)
{
    advance_clock(owner, false);
    for (Thread *guest = guests; guest; guest = guest->next_guest)
        advance_aside(guest, false);
}

void ledger_set_phase(uint16_t phase)
{
    tracer.timing = true;
    loop_release();
    stamp_every_thread();
    sites_write_bucket();
    mapped->header.live_phase = tracer.phase = phase;
    if (!main_thread.depth) /* only now, or pending time would be settled in the wrong phase */
        main_thread.operation = resting_operation;
    stamp_every_thread();
}

/* The GPU tracer's exit handler does not run after os._exit, exec or a KeyboardInterrupt. */
static void flush_gpu_tracer(bool is_final)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void (*flush)(int) = library ? (void (*)(int))dlsym(library, "rlscope_gpu_flush") : NULL;
    if (flush)
        flush(is_final);
}

/* Bring the file up to date. Recording goes on, because an exec may fail. */
void ledger_flush(enum Ending ending)
{
    flush_gpu_tracer(ending != ENDING_EXEC);
    if (!tracer.recording)
        return;
    tracer.timing = true;
    loop_release();
    stamp_every_thread();
    check_flush();
    sites_write_bucket();
    heartbeat_record();
    if (tracer.recording)
        mapped->header.ending = ending;
}
