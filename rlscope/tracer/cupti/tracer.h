/* What the files of the GPU tracer share.
 *
 * CUPTI calls us while it holds locks of its own, so no lock that a callback takes may be held
 * across a call into CUPTI. Nothing here calls CUDA, and so nothing waits for the GPU. */
#pragma once

#define _GNU_SOURCE
#include "abi.h"
#include "format.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FIELD(type, record, offset) (*(type const *)((const char *)(record) + (offset)))

static inline int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* injection.c */
extern bool is_forked_child; /* which has our memory, but may use neither CUPTI, our locks nor our file */

/* library.c */
#define AS_MEMBER(name, ...) int (*name)(__VA_ARGS__);
typedef struct {
    void *handle, *subscriber;
    ABI_FUNCTIONS(AS_MEMBER)
} Cupti;
extern Cupti cupti;
bool library_subscribe(ApiCallback *callback);
bool library_succeeded(const char *function, int result); /* else it notes the problem */
#define TRY(name, ...) library_succeeded("cupti" #name, cupti.name(__VA_ARGS__))

/* store.c */
extern Mapped *mapped;
bool store_open(const char *directory, uint64_t budget_bytes);
void store_problem(enum Problem problem, int cupti_result, const char *detail);
void store_name(enum RecordKind kind, uint32_t id, const char *name);
void store_intervals(enum RecordKind kind, const void *intervals, size_t count, size_t size_of_one);
bool store_is_full(void);

/* names.c */
void names_find_demangler(void);
uint32_t name_id(const char *name);

/* One kind of measurement. injection.c lists them; `flush` and `stop` never run at the same time. */
typedef struct {
    uint32_t wanted_by; /* bits of enum Recorded */
    bool (*start)(uint32_t recorded);
    void (*flush)(bool forced);
    void (*stop)(void); /* also after a start that failed */
} Source;

/* calls.c */
extern const Source call_source;
ApiCallback on_api_call;

/* activities.c */
extern const Source activity_source;
