/* What the program does, apart from where its time goes: its activity, the turns of its loop, and its load. */
#include "core.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

uint8_t operation_marks[MAX_OPERATIONS];
Tally tally;

void tally_reset(void)
{
    tally = (Tally){0};
    tracer.activity = ACTIVITY_TRAINING;
}

/* Only the main thread's activity labels the clock. Of those that are open, the last in the enum wins. */
void tally_set_activity(const Thread *thread, uint8_t activity, int change)
{
    if (thread != &main_thread || tally.open_activities[activity] + change < 0)
        return;
    tally.open_activities[activity] += change;
    uint8_t current = ACTIVITIES - 1;
    while (current != ACTIVITY_TRAINING && !tally.open_activities[current])
        current--;
    tracer.activity = current;
}

/* For an activity that no operation's boundary stamps. */
void tally_change_activity(Thread *thread, uint8_t activity, int change)
{
    uint8_t before = tracer.activity;
    tally_set_activity(thread, activity, change);
    if (tracer.activity != before && tracer.timing)
        ledger_stamp(thread, false);
}

/* The first round ends a bucket, so that the analysis can tell exactly what came before it. */
void tally_begin_round(void)
{
    if (!tally.has_trained && tracer.timing) {
        uint64_t began = read_ticks();
        sites_write_bucket();
        mapped->sites[mapped->header.live_site].own_ticks += read_ticks() - began;
    }
    tally.has_trained = true;
    tally.has_stepped = false;
    live_counters()->rounds++;
}

void tally_operation_opened(Thread *thread, uint8_t mark, enum Origin origin)
{
    if (mark == MARK_UPDATE) {
        tally_update();
    } else if (thread->depth > 1 && thread->frames[thread->depth - 2].mark == mark) {
        return;
    } else if (mark == MARK_ACTION) {
        live_counters()->inference_calls++;
        tally.has_acted = true;
    } else if (origin != ORIGIN_INFERRED) {
        live_counters()->step_operations++;
        tally_step();
    }
}

static uint64_t read_queued_ns(void)
{
    char text[80] = "";
    unsigned long long queued = 0;
    int descriptor = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    if (read(descriptor, text, sizeof text - 1) > 0)
        sscanf(text, "%*u %llu", &queued);
    close(descriptor);
    return queued;
}

/* Zero stands for what the system would not tell. No part costs more in a process with more threads. */
Load tally_read_load(void)
{
    Load load = {.queued_ns = read_queued_ns()};
    struct stat tasks; /* a directory has two links, and one for each directory in it */
    if (stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 2)
        load.threads = (uint32_t)tasks.st_nlink - 2 - heartbeat_is_running();
    cpu_set_t cores;
    if (sched_getaffinity(getpid(), sizeof cores, &cores) == 0)
        load.cores = (uint32_t)CPU_COUNT(&cores);
    return load;
}
