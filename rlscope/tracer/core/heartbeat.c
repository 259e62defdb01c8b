/* A thread that stamps the header, so that a kill inside a long call does not lose that call.
 * It touches nothing else, and never takes the GIL. */
#include "core.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

enum { PERIOD_NS = 200000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stop_requested;
static pthread_t thread;
static pid_t thread_id;
static bool running, stopping;
static Header *beating; /* not `mapped`, which pace.c borrows */

static void beat(void)
{
    Header *header = beating;
    uint32_t next = !header->latest_beat;
    header->beats[next] = read_instant();
    __atomic_store_n(&header->latest_beat, next, __ATOMIC_RELEASE);
}

void heartbeat_record(void)
{
    pthread_mutex_lock(&lock);
    beating = &mapped->header;
    beat();
    pthread_mutex_unlock(&lock);
}

static void *beat_until_stopped(void *unused)
{
    pthread_mutex_lock(&lock);
    thread_id = (pid_t)syscall(SYS_gettid);
    while (!stopping) {
        beat();
        uint64_t due = nanoseconds(CLOCK_MONOTONIC) + PERIOD_NS;
        struct timespec deadline = {(time_t)(due / 1000000000), (long)(due % 1000000000)};
        pthread_cond_timedwait(&stop_requested, &lock, &deadline);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void heartbeat_start(void)
{
    if (running || !tracer.recording)
        return;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&stop_requested, &attributes);
    stopping = false;
    beating = &mapped->header;

    /* The program's signals must keep going to the program's threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    running = pthread_create(&thread, NULL, beat_until_stopped, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void heartbeat_stop(void)
{
    if (!running)
        return;
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&stop_requested);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    running = false;
    /* The kernel counts a joined thread a moment longer, and Python 3.12 warns of a fork beside one. */
    for (int tries = 0; tries < 1000 && syscall(SYS_tgkill, getpid(), thread_id, 0) == 0; tries++)
        sched_yield();
}

bool heartbeat_is_running(void)
{
    return running;
}

void heartbeat_forget(void)
{
    running = false;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
