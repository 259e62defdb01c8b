/* Behaves as CUPTI is documented to, and aborts where the real one would hang or crash. */
#include "double.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LARGEST_RECORD = 512, SERIALISING_KERNEL = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*callback)(void *, int, uint32_t, const void *);
static void (*request)(uint8_t **, size_t *, size_t *);
static void (*complete)(void *, uint32_t, uint8_t *, size_t, size_t);
static uint64_t (*read_clock)(void);
static char enabled_calls[3][2048], enabled_kinds[64];
static uint8_t *buffer;
static size_t size, filled, dropped;
static int holds_unfinished, is_displaced;
static pid_t owner;

static int setting(const char *name, int otherwise)
{
    char variable[100];
    snprintf(variable, sizeof variable, "DOUBLE_%s", name);
    return getenv(variable) ? atoi(getenv(variable)) : otherwise;
}

int cuptiGetVersion(uint32_t *version)
{
    *version = setting("VERSION", 130001);
    return 0;
}

int cuptiSubscribe(void **subscriber, void *function, void *user_data)
{
    int result = setting("SUBSCRIBE", SUBSCRIBE_RESULT);
    if (result == 0) {
        *subscriber = callback = function;
        owner = getpid();
    }
    return result;
}

int cuptiUnsubscribe(void *subscriber)
{
    callback = NULL;
    return 0;
}

int cuptiEnableDomain(uint32_t enable, void *subscriber, int domain)
{
    memset(enabled_calls[domain], enable, sizeof enabled_calls[domain]);
    return 0;
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t id)
{
    enabled_calls[domain][id] = enable;
    return 0;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*function)(void))
{
    if (!memchr(enabled_kinds, 1, sizeof enabled_kinds))
        read_clock = function;
    return 0;
}

int cuptiActivityRegisterCallbacks(void *requested, void *completed)
{
    request = requested;
    complete = completed;
    return 0;
}

int cuptiActivityEnable(int kind)
{
    if (kind == SERIALISING_KERNEL)
        abort();
    enabled_kinds[kind] = !setting("ENABLE", 0);
    return setting("ENABLE", 0);
}

int cuptiActivityDisable(int kind)
{
    enabled_kinds[kind] = 0;
    return 0;
}

static void deliver(void)
{
    if (buffer)
        complete(NULL, 0, buffer, size, filled);
    buffer = NULL;
    size = filled = holds_unfinished = 0;
}

int cuptiActivityFlushAll(uint32_t is_forced)
{
    if (getpid() != owner)
        abort();
    pthread_mutex_lock(&lock);
    if (is_forced || !holds_unfinished)
        deliver();
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    *count = __atomic_exchange_n(&dropped, 0, __ATOMIC_SEQ_CST);
    return 0;
}

/* The driver's side. */

void double_call(int domain, uint32_t id, const char *name, uint32_t correlation, int is_exit)
{
    uint64_t data[32];
    memset(data, 0xEE, sizeof data);
    build_callback(data, is_exit, name, correlation);
    if (callback && enabled_calls[domain][id])
        callback(NULL, domain, id, data);
}

/* Work has monotonic times. A record has those of the registered clock, or else wall-clock times. */
static uint64_t clock_offset(void)
{
    struct timespec now, wall;
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t seconds = (read_clock ? (int64_t)(read_clock() / 1000000000) : wall.tv_sec) - now.tv_sec;
    return llabs(seconds) < 30 ? 0 : seconds * 1000000000;
}

void double_work(Work work, int is_foreign)
{
    if ((!enabled_kinds[work.kind] && !is_foreign) || is_displaced || getpid() != owner)
        return;
    pthread_mutex_lock(&lock);
    if (filled + LARGEST_RECORD > size) {
        size_t most_records;
        deliver();
        request(&buffer, &size, &most_records);
        if ((uintptr_t)buffer % 8)
            abort();
    }
    holds_unfinished |= !work.end;
    work.start += work.end ? clock_offset() : 0;
    work.end += work.end ? clock_offset() : 0;
    filled += build_record(buffer + filled, &work);
    pthread_mutex_unlock(&lock);
}

void double_drop(size_t count)
{
    __atomic_fetch_add(&dropped, count, __ATOMIC_SEQ_CST);
}

/* Another client has registered buffer callbacks of its own. */
void double_displace(void)
{
    is_displaced = 1;
}

int double_intercepts(int domain, uint32_t id)
{
    return callback && enabled_calls[domain][id];
}

int double_records(int kind)
{
    return enabled_kinds[kind];
}
