/* GPU trace format 1, as docs/gpu.md describes it. rlscope/trace/gpu_layout.py is its mirror. */
#pragma once

#include <stdint.h>

#define GPU_MAGIC "RLSGPUTR"
#define GPU_VERSION 1

/* An API's slot is its callback id, plus DRIVER_SLOTS if it belongs to the runtime. */
enum { DRIVER_SLOTS = 2048, API_SLOTS = 4096, SLOW_CALL_NS = 1000000 };

enum Recorded { RECORDS_API_TOTALS = 1, RECORDS_API_CALLS = 2, RECORDS_ACTIVITIES = 4 };

enum Problem { PROBLEM_NONE, PROBLEM_NO_LIBRARY, PROBLEM_WRONG_VERSION, PROBLEM_REFUSED, PROBLEM_WRITE_FAILED };

enum RecordKind { RECORD_API_NAME = 1, RECORD_ACTIVITY_NAME, RECORD_CALLS, RECORD_ACTIVITIES };

enum ActivityKind { ACTIVITY_KERNEL, ACTIVITY_COPY, ACTIVITY_SET };

typedef struct {
    char magic[8];
    uint32_t version, pid;
    uint32_t recorded; /* 0 until tracing has started */
    uint32_t finished;
    uint32_t cupti_version, problem, cupti_result;
    uint32_t callback_ns;
    int64_t start_ns, flushed_ns;
    int64_t full_since_ns; /* the earliest time that is missing from the log, or 0 */
    uint64_t log_bytes, dropped, untimed, unreadable_buffers;
    char library[1024], detail[1024];
} Header;

typedef struct {
    uint64_t calls, ns, slow_calls, slow_ns;
} ApiTotal;

typedef struct {
    union {
        Header header;
        char first_page[4096];
    };
    ApiTotal totals[API_SLOTS];
} Mapped; /* the log of records follows it in the file */

typedef struct {
    uint32_t kind, size;
} RecordHead;

typedef struct {
    int64_t start_ns, end_ns;
    uint32_t thread, correlation, name;
    uint32_t outer; /* for a nested call, the correlation id of the outermost one; else 0 */
} Call;

typedef struct {
    int64_t start_ns, end_ns;
    uint32_t correlation, name, stream, graph, device, kind;
} Activity;
