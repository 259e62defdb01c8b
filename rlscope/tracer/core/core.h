/* The tracer's core. The GIL guards all of its state, except where heartbeat.c says otherwise. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <time.h>

#include "format.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#pragma GCC visibility push(hidden)

enum { MAX_CALLABLES = 32768, MAX_NESTING = 256, NO_SITE = 0xFFFF };
enum { PACE_CALLER = MAX_CALLABLES - 2, PACE_CALLEE }; /* the last two are not for define_callable */

enum Stage { STAGE_SIMULATION, STAGE_INFERENCE, STAGE_BACKPROPAGATION, STAGE_OTHER };

/* What a call says about the program, beyond the time that it takes. */
enum Cue {
    CUE_NONE,
    CUE_NEUTRAL,
    CUE_INPUT,
    CUE_MODULE,
    CUE_FORWARD,
    CUE_IN_PLACE,
    CUE_BACKWARD,
    CUE_RETURNS_CALLABLES,
    CUE_OS_EXIT,
    CUE_EXEC,
};

/* What the opening of an operation says. A mark below ACTIVITIES begins that activity. */
enum Mark { MARK_NONE = ACTIVITY_TRAINING, MARK_STEP = ACTIVITIES, MARK_ACTION, MARK_UPDATE };

enum Origin { ORIGIN_INFERRED, ORIGIN_SCRIPT, ORIGIN_STRICT };

typedef void *(*EntryPoint)(void *, void *, void *, void *, void *);

typedef struct {
    EntryPoint original;
    const char *name;
    uint32_t cached_contexts[2]; /* the last sites that it was charged to */
    uint16_t cached_sites[2];
    uint8_t layer, cue;
} Callable;

typedef struct {
    uint16_t operation;
    uint16_t outer_callable;
    uint32_t native_depth;
    uint8_t origin, mark;
} Frame;

typedef struct Thread {
    uint16_t operation, callable;
    uint32_t native_depth;
    int depth, script_depth, untracked_depth;
    int env_depth;
    long vector_size; /* of the outermost vector environment in the current step, else 0 */
    bool stepped_inside_vector;
    bool is_foreign; /* started by a native library, which calls back into Python */
    uint64_t last_opened;
    struct Thread *next_guest;
    uint16_t aside_site;
    uint64_t aside_since;
    Frame frames[MAX_NESTING];
} Thread;

typedef struct {
    bool recording; /* a store is open */
    bool timing;    /* recording, and not in an untraced block of the workload check */
    bool annotations, adapters, checking, use_tsc;
    uint8_t activity;
    uint16_t phase;
    PyObject *listener; /* the Python side: session.py */
    PyObject *watcher;  /* told of the main thread's operations, in a run that reads GPU counters */
} Tracer;

extern Tracer tracer;

/* A tick is 16 TSC cycles or 8 ns, so that the gap between two events nearly always fits 16 bits. */
static inline uint64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t read_ticks(void)
{
#ifdef __x86_64__
    if (LIKELY(tracer.use_tsc))
        return __builtin_ia32_rdtsc() >> 4;
#endif
    return nanoseconds(CLOCK_MONOTONIC) >> 3;
}

static inline Instant read_instant(void)
{
    uint64_t cpu_ns = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    return (Instant){read_ticks(), nanoseconds(CLOCK_MONOTONIC), cpu_ns};
}

/* store.c: the file */
extern Mapped *mapped;
int store_open(const char *path, Instant start);
void store_rename(const char *path);
bool store_reserve_site(uint32_t site);
void store_append(enum RecordKind kind, const void *head, size_t head_size, const void *body, size_t body_size);
void store_exit_status(long status);
void store_fail(const char *cause);

/* heartbeat.c: proof of life during long calls */
void heartbeat_record(void);
void heartbeat_start(void);
void heartbeat_stop(void);
void heartbeat_forget(void);
bool heartbeat_is_running(void);

/* pace.c */
uint64_t pace_measure(void);

/* timeline.c */
void timeline_reset(uint64_t budget, uint64_t now);
void timeline_renew_budget(void);
void timeline_divert(uint64_t now);
void timeline_add_slowly(uint32_t code, uint64_t now);

/* Past its budget the timeline goes to scratch memory, so that an event costs the same throughout. */
typedef struct {
    uint32_t *buffer;
    uint64_t *count;
    uint64_t last_ticks, slow_from;
} Timeline;

extern Timeline timeline;

static inline void timeline_add(uint32_t code, uint64_t now)
{
    uint64_t ticks = now - timeline.last_ticks, count = *timeline.count;
    if (UNLIKELY(ticks >> 16 || count >= timeline.slow_from)) {
        timeline_add_slowly(code, now);
        return;
    }
    timeline.last_ticks = now;
    timeline.buffer[count % BUFFERED_EVENTS] = code << 16 | (uint32_t)ticks;
    __atomic_store_n(timeline.count, count + 1, __ATOMIC_RELEASE);
}

/* sites.c: the table of totals */
extern Callable callables[MAX_CALLABLES];
extern const char *operation_names[MAX_OPERATIONS];
extern uint8_t operation_stages[MAX_OPERATIONS];
void sites_reset(void);
uint16_t sites_look_up(uint16_t operation, uint16_t callable, bool aside, uint8_t activity);
void sites_hold_pending(uint16_t site);
void sites_settle(uint16_t pending, uint16_t operation);
void sites_write_bucket(void);

static inline uint32_t site_context(uint16_t operation, bool aside)
{
    return (uint32_t)tracer.phase << 16 | (uint32_t)tracer.activity << 14 | (uint32_t)operation << 2 | (uint32_t)aside << 1 | 1;
}

/* A callable remembers two sites, because a layer's own alternates between an operation and its outside. */
static inline uint16_t site_for(uint16_t operation, uint16_t callable, bool aside)
{
    Callable *entry = &callables[callable];
    uint32_t context = site_context(operation, aside);
    if (LIKELY(entry->cached_contexts[0] == context))
        return entry->cached_sites[0];
    if (UNLIKELY(entry->cached_contexts[1] != context)) {
        uint16_t site = sites_look_up(operation, callable, aside, tracer.activity);
        entry->cached_sites[1] = entry->cached_sites[0];
        entry->cached_contexts[1] = entry->cached_contexts[0];
        entry->cached_contexts[0] = context;
        return entry->cached_sites[0] = site;
    }
    return entry->cached_sites[1];
}

/* ledger.c: who owns the clock, and where its time goes */
extern Thread main_thread;
extern __thread Thread *this_thread;
extern uint64_t maintenance_due;
void ledger_begin(uint64_t timeline_budget);
Site *ledger_stamp(Thread *thread, bool at_operation);
Site *ledger_current_site(Thread *thread);
void ledger_promote(Thread *thread);
void ledger_set_phase(uint16_t phase);
void ledger_wake(void);
void ledger_sample_pace_soon(void);
void ledger_flush(enum Ending ending);

/* operations.c: each thread's stack */
extern uint64_t operations_opened;
Thread *thread_adopt(void);
void threads_reset(void);
void operation_open(Thread *thread, uint16_t operation, enum Origin origin);
void operation_close(Thread *thread, uint16_t operation, enum Origin origin);
void operations_announce(const Thread *thread);
const Frame *innermost_strict_frame(const Thread *thread);

static inline Thread *calling_thread(void)
{
    Thread *thread = this_thread;
    return LIKELY(thread) ? thread : thread_adopt();
}

/* tally.c: activities and counts */
typedef struct {
    int open_activities[ACTIVITIES];
    bool has_stepped; /* since the last update */
    bool has_acted;   /* in an operation, since the last step */
    bool has_trained;
} Tally;

extern Tally tally;
extern uint8_t operation_marks[MAX_OPERATIONS];
void tally_reset(void);
void tally_set_activity(const Thread *thread, uint8_t activity, int change);
void tally_change_activity(Thread *thread, uint8_t activity, int change);
void tally_begin_round(void);
void tally_operation_opened(Thread *thread, uint8_t mark, enum Origin origin);
Load tally_read_load(void);

static inline bool is_activity(uint8_t mark)
{
    return mark != MARK_NONE && mark < ACTIVITIES;
}

static inline Counters *live_counters(void)
{
    return &mapped->header.counters[tracer.activity];
}

static inline void tally_step(void)
{
    tally.has_stepped |= tracer.activity != ACTIVITY_EVALUATION;
    tally.has_acted = false;
}

static inline void tally_update(void)
{
    if (tally.has_stepped)
        tally_begin_round();
}

/* loop.c: the stages of a plain PyTorch loop */
extern uint16_t resting_operation; /* the main thread's, while no operation is open */
void loop_reset(void);
Site *loop_enter(uint8_t cue, uint8_t layer);
void loop_operation_opened(uint16_t operation, enum Origin origin);
void loop_leave_startup(void);
void loop_release(void);
void loop_set_resting_operation(uint16_t operation);

/* check.c: alternating traced and untraced blocks */
void check_reset(void);
void check_next_block(uint16_t operation);
void check_flush(void);

/* stubs.c */
void *call_through(void *a, void *b, void *c, void *d, void *e, uint32_t callable);
void *stub_address(uint32_t callable);
void keep_function_identity(PyTypeObject *type);
void *identity_slot(bool is_hash);

/* scope.c and hook.c: the Python types */
PyObject *new_scope_type(void);
extern PyType_Spec hook_spec;
extern PyObject *method_type;

#pragma GCC visibility pop
