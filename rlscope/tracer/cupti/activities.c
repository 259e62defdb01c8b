/* Kernels, copies and sets, from CUPTI's activity buffers.
 * Graph tracing stays off, so a CUDA graph yields a record for each of its nodes. */
#include "tracer.h"

enum { BUFFER_BYTES = 1 << 20, BATCH = 512 };

/* GPU times are interpolated, so they may stray a little from the life of the trace. */
static const int64_t CLOCK_TOLERANCE_NS = 10000000000;
/* The other kind of kernel record would serialise the kernels. */
static const int KINDS[] = {ABI_KIND_CONCURRENT_KERNEL, ABI_KIND_COPY, ABI_KIND_SET, ABI_KIND_PEER_COPY};

static const char *copy_name(const void *record)
{
    switch (FIELD(uint8_t, record, COPY_DIRECTION)) {
    case ABI_HOST_TO_DEVICE: return "Memcpy HtoD";
    case ABI_DEVICE_TO_HOST: return "Memcpy DtoH";
    case ABI_DEVICE_TO_DEVICE: return "Memcpy DtoD";
    case ABI_HOST_TO_HOST: return "Memcpy HtoH";
    case ABI_PEER: return "Memcpy PtoP";
    default: return "Memcpy";
    }
}

/* False for a kind that somebody else has enabled. */
static bool decode(const void *record, Activity *activity)
{
    int kind = FIELD(int, record, ANY_KIND);
    if (kind == ABI_KIND_CONCURRENT_KERNEL) {
        const char *name = FIELD(const char *, record, KERNEL_NAME);
        *activity = (Activity){
            .kind = ACTIVITY_KERNEL,
            .name = name_id(name ? name : "(unnamed)"),
            .device = FIELD(uint32_t, record, KERNEL_DEVICE),
            .stream = FIELD(uint32_t, record, KERNEL_STREAM),
            .correlation = FIELD(uint32_t, record, KERNEL_CORRELATION),
            .graph = FIELD(uint32_t, record, KERNEL_GRAPH),
        };
    } else if (kind == ABI_KIND_COPY || kind == ABI_KIND_PEER_COPY || kind == ABI_KIND_SET) {
        bool is_peer = kind == ABI_KIND_PEER_COPY;
        *activity = (Activity){
            .kind = kind == ABI_KIND_SET ? ACTIVITY_SET : ACTIVITY_COPY,
            .name = name_id(kind == ABI_KIND_SET ? "Memset" : copy_name(record)),
            .device = FIELD(uint32_t, record, MEMORY_DEVICE),
            .stream = FIELD(uint32_t, record, MEMORY_STREAM),
            .correlation = FIELD(uint32_t, record, is_peer ? PEER_CORRELATION : MEMORY_CORRELATION),
            .graph = FIELD(uint32_t, record, is_peer ? PEER_GRAPH : MEMORY_GRAPH),
        };
    } else {
        return false;
    }
    activity->start_ns = FIELD(int64_t, record, ANY_START);
    activity->end_ns = FIELD(int64_t, record, ANY_END);
    return true;
}

/* Unfinished work has zeros, and another profiler may have replaced our clock. */
static bool is_timed(const Activity *activity, int64_t delivered_ns)
{
    return activity->start_ns > 0 && activity->start_ns <= activity->end_ns &&
           activity->start_ns > mapped->header.start_ns - CLOCK_TOLERANCE_NS &&
           activity->end_ns < delivered_ns + CLOCK_TOLERANCE_NS;
}

static void add(uint64_t *counter, uint64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static void count_dropped(void *context, uint32_t stream)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) == ABI_SUCCESS && !store_is_full())
        add(&mapped->header.dropped, dropped);
}

static void read_buffer(uint8_t *buffer, size_t filled)
{
    Activity batch[BATCH];
    size_t count = 0;
    int64_t delivered_ns = now_ns();
    void *record = NULL;
    int result;
    while ((result = cupti.ActivityGetNextRecord(buffer, filled, &record)) == ABI_SUCCESS) {
        if (!decode(record, &batch[count]))
            continue;
        if (!is_timed(&batch[count], delivered_ns)) {
            add(&mapped->header.untimed, !store_is_full());
        } else if (++count == BATCH) {
            store_intervals(RECORD_ACTIVITIES, batch, count, sizeof *batch);
            count = 0;
        }
    }
    store_intervals(RECORD_ACTIVITIES, batch, count, sizeof *batch);
    add(&mapped->header.unreadable_buffers, result != ABI_END_OF_BUFFER && !store_is_full());
}

static void provide_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = calloc(1, BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void receive_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t filled)
{
    (void)size;
    if (!is_forked_child) {
        if (filled)
            read_buffer(buffer, filled);
        count_dropped(context, stream);
    }
    free(buffer);
}

static uint64_t read_clock(void)
{
    return (uint64_t)now_ns();
}

static bool start(uint32_t recorded)
{
    (void)recorded;
    names_find_demangler();
    if (!TRY(ActivityRegisterTimestampCallback, read_clock) ||
        !TRY(ActivityRegisterCallbacks, provide_buffer, receive_buffer))
        return false;
    for (size_t i = 0; i < COUNT(KINDS); i++)
        if (!TRY(ActivityEnable, KINDS[i]))
            return false;
    return true;
}

/* Unless forced, CUPTI keeps each buffer that holds unfinished work. It never waits for that work. */
static void flush(bool forced)
{
    cupti.ActivityFlushAll(forced ? ABI_FLUSH_FORCED : 0);
    count_dropped(NULL, 0);
}

static void stop(void)
{
    for (size_t i = 0; i < COUNT(KINDS); i++)
        cupti.ActivityDisable(KINDS[i]);
}

const Source activity_source = {RECORDS_ACTIVITIES, start, flush, stop};
