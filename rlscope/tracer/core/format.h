/* Trace format 1, as docs/trace-format.md describes it. rlscope/trace/layout.py is its mirror. */
#pragma once

#include <stdint.h>

#define TRACE_MAGIC "RLSTRACE"
#define TRACE_VERSION 1

enum { MAX_SITES = 8192, BUFFERED_EVENTS = 16384, PROGRESS_FIELDS = 5 };

/* The first callables stand for a whole layer: callable number == layer number. */
enum Layer { LAYER_PYTHON, LAYER_BACKEND, LAYER_SIMULATOR, LAYER_CUDA, LAYER_WAIT, LAYERS };

enum {
    OPERATION_STARTUP,
    OPERATION_NONE,
    OPERATION_EXIT,
    OPERATION_PENDING_IDLE,
    OPERATION_PENDING_ACTING,
    OPERATION_INFERENCE,
    OPERATION_TRAIN,
    MAX_OPERATIONS = 1024,
};

enum Activity { ACTIVITY_TRAINING, ACTIVITY_WARM_UP, ACTIVITY_EVALUATION, ACTIVITY_COMPILATION, ACTIVITIES };

enum Ending { ENDING_NONE, ENDING_EXIT, ENDING_OS_EXIT, ENDING_EXEC, ENDING_TRACER_FAILED };

enum RecordKind {
    RECORD_NOTE = 1,
    RECORD_OPERATION_NAME,
    RECORD_CALLABLE_NAME,
    RECORD_BUCKET,
    RECORD_EVENTS,
    RECORD_CHECK_BLOCKS,
};

/* An event is code << 16 | ticks since the last one. A code below MAX_SITES is the site that begins. */
enum {
    EVENT_SETTLE_IDLE = 0x4000, /* + the operation that receives the pending time */
    EVENT_SETTLE_ACTING = 0x5000,
    EVENT_GAP = 0xFFFD,
    EVENT_ADVANCE_32 = 0xFFFE,
    EVENT_ADVANCE_16 = 0xFFFF,
};

typedef struct {
    uint64_t ticks, monotonic_ns, cpu_ns;
} Instant;

typedef struct {
    uint64_t env_steps, delegated_steps, step_calls; /* of hooked environments */
    uint64_t step_operations;                        /* opened by the script */
    uint64_t inference_calls, backward_passes;
    uint64_t gradient_steps; /* as an adapter reported them */
    uint64_t rounds;         /* times that an update followed a step */
} Counters;

typedef struct {
    uint64_t queued_ns; /* the main thread was ready to run, but had no core */
    uint32_t threads, cores;
} Load;

typedef struct {
    char magic[8];
    uint32_t version, pid, parent_pid, ending;
    uint32_t site_count, live_site, live_phase, latest_beat;
    uint64_t live_since, event_count;
    Instant start;
    Instant beats[2]; /* written in turn, so that a kill never tears the latest */
    Counters counters[ACTIVITIES];
    double progress[PROGRESS_FIELDS];
    uint64_t pace_ticks, pace_samples; /* see pace.c */
    int32_t exit_status; /* -1 until it is known */
} Header;

/* Exact totals for one (phase, activity, operation, callable). */
typedef struct {
    uint16_t phase : 14, activity : 2;
    uint16_t operation, callable;
    uint8_t layer, aside; /* aside: time of a thread that did not own the process's clock */
    uint64_t ticks;
    uint64_t own_ticks; /* the tracer's slow paths, timed directly */
    uint64_t intervals; /* stretches that ended here: each holds one event's cost */
    uint64_t switches;  /* those of them that ended at an operation's boundary */
    uint64_t hooked;    /* calls through a Hook */
    uint64_t calls;     /* of the callable */
    uint64_t entries;   /* arrivals from another layer or operation */
} Site;

typedef struct {
    union {
        Header header;
        char first_page[4096];
    };
    uint32_t events[BUFFERED_EVENTS];
    Site sites[MAX_SITES];
} Mapped; /* the log of records follows it in the file */

typedef struct {
    uint32_t kind, size;
} RecordHead;

typedef struct {
    Instant end;
    uint64_t phase;
    Counters counters[ACTIVITIES];
    double progress[PROGRESS_FIELDS];
    Load load;
} BucketHead; /* BucketRows follow */

typedef struct {
    uint64_t site, ticks, own_ticks, intervals, switches, hooked;
} BucketRow; /* running totals of a (phase, activity, operation, layer) that changed */

typedef struct {
    uint64_t ticks;
    uint16_t phase, operation;
    uint32_t traced;
} CheckBlock;
