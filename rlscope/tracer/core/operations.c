/* Each thread's stack of open operations. */
#include "core.h"

#include <pthread.h>

static pthread_key_t thread_key;
uint64_t operations_opened;
static int inherited_operations; /* open in the parent when this process was forked */

/* Runs without the GIL. A thread that ends inside an operation is still on the ledger's list. */
static void free_thread(void *state)
{
    Thread *thread = state;
    this_thread = NULL;
    if (!thread->depth)
        free(thread);
}

static void create_thread_key(void)
{
    pthread_key_create(&thread_key, free_thread);
}

static PyObject *tell_listener(const char *method, const char *format, const char *first, const char *second)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *answer = PyObject_CallMethod(tracer.listener, method, format, first, second);
    if (!answer && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
        PyErr_SetInterrupt(); /* it is raised again once we have returned */
    PyErr_Restore(type, value, traceback);
    return answer;
}

/* A thread has no state, and its calls cost nothing, until it first opens an operation. */
Thread *thread_adopt(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return (Thread *)PyErr_NoMemory();
    thread->aside_site = NO_SITE;
    pthread_once(&once, create_thread_key);
    pthread_setspecific(thread_key, thread);
    this_thread = thread;
    if (tracer.recording) {
        PyObject *answer = tell_listener("is_foreign_thread", NULL, NULL, NULL);
        thread->is_foreign = answer == Py_True;
        Py_XDECREF(answer);
    }
    return thread;
}

/* The calling thread becomes the main thread, with nothing open. */
void threads_reset(void)
{
    inherited_operations += this_thread ? this_thread->depth : 0;
    main_thread = (Thread){.operation = OPERATION_STARTUP, .aside_site = NO_SITE};
    this_thread = &main_thread;
}

static int raise_later(void *exception)
{
    PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)exception), exception);
    Py_DECREF((PyObject *)exception);
    return -1;
}

/* Call only once the ledger is up to date: the watcher is Python, and lets other threads run. */
__attribute__((cold, noinline)) void operations_announce(const Thread *thread)
{
    static __thread bool is_announcing; /* a signal handler or a finaliser may open an operation meanwhile */
    if (thread != &main_thread || is_announcing)
        return;
    is_announcing = true;
    PyObject *type, *value, *traceback, *watcher = Py_NewRef(tracer.watcher);
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *names = PyTuple_New(thread->depth);
    for (int level = 0; names && level < thread->depth; level++) {
        PyObject *name = PyUnicode_FromString(operation_names[thread->frames[level].operation]);
        if (!name || PyTuple_SetItem(names, level, name) < 0)
            Py_CLEAR(names);
    }
    PyObject *answer = names ? PyObject_CallFunction(watcher, "HN", tracer.phase, names) : NULL;
    if (!answer) { /* such as Ctrl-C, which must reach the program */
        PyObject *raised_type, *raised, *raised_traceback;
        PyErr_Fetch(&raised_type, &raised, &raised_traceback);
        PyErr_NormalizeException(&raised_type, &raised, &raised_traceback);
        Py_AddPendingCall(raise_later, raised);
        Py_XDECREF(raised_type);
        Py_XDECREF(raised_traceback);
    }
    Py_XDECREF(answer);
    Py_DECREF(watcher);
    PyErr_Restore(type, value, traceback);
    is_announcing = false;
}

void operation_open(Thread *thread, uint16_t operation, enum Origin origin)
{
    if (UNLIKELY(thread->depth == MAX_NESTING)) {
        if (!thread->untracked_depth++ && tracer.recording)
            Py_XDECREF(tell_listener("nested_too_deeply", "s", operation_names[operation], NULL));
        return;
    }
    thread->frames[thread->depth++] = (Frame){operation, thread->callable, thread->native_depth, origin, MARK_NONE};
    thread->script_depth += origin != ORIGIN_INFERRED;
    thread->last_opened = ++operations_opened;
    if (!tracer.recording || !tracer.annotations)
        return;
    thread->operation = operation;
    thread->callable = LAYER_PYTHON;
    uint8_t mark = thread->frames[thread->depth - 1].mark = operation_marks[operation];
    if (UNLIKELY(is_activity(mark)))
        tally_set_activity(thread, mark, 1);
    if (thread != &main_thread)
        ledger_promote(thread);
    if (UNLIKELY(tracer.checking))
        check_next_block(operation);
    if (tracer.timing)
        ledger_stamp(thread, true);
    if (thread->depth == 1 && resting_operation != OPERATION_NONE) /* else nothing is pending */
        loop_operation_opened(operation, origin);
    if (mark >= MARK_STEP)
        tally_operation_opened(thread, mark, origin);
    if (UNLIKELY(tracer.watcher))
        operations_announce(thread);
}

const Frame *innermost_strict_frame(const Thread *thread)
{
    for (int level = thread->depth - 1; level >= 0; level--)
        if (thread->frames[level].origin == ORIGIN_STRICT)
            return &thread->frames[level];
    return NULL;
}

static void report_misnesting(const Thread *thread, int level, uint16_t operation)
{
    const char *name = operation_names[operation];
    if (level < 0 && inherited_operations)
        inherited_operations--;
    else if (level < 0)
        Py_XDECREF(tell_listener("misnested", "s", name, NULL));
    else if (thread->frames[thread->depth - 1].origin != ORIGIN_INFERRED)
        Py_XDECREF(tell_listener("misnested", "ss", name, operation_names[thread->operation]));
}

/* An operation that is not the innermost is taken out where it stands, so the totals stay whole. */
void operation_close(Thread *thread, uint16_t operation, enum Origin origin)
{
    if (UNLIKELY(thread->untracked_depth)) {
        thread->untracked_depth--;
        return;
    }
    int level = thread->depth - 1;
    while (level >= 0 && (thread->frames[level].operation != operation || thread->frames[level].origin != origin))
        level--;
    bool is_innermost = level >= 0 && level == thread->depth - 1;
    if (UNLIKELY(!is_innermost) && origin != ORIGIN_INFERRED && tracer.recording)
        report_misnesting(thread, level, operation);
    if (UNLIKELY(level < 0))
        return;

    Frame frame = thread->frames[level];
    thread->depth--;
    thread->script_depth -= origin != ORIGIN_INFERRED;
    if (UNLIKELY(!is_innermost))
        memmove(&thread->frames[level], &thread->frames[level + 1], (size_t)(thread->depth - level) * sizeof frame);
    if (thread != &main_thread && !thread->depth)
        ledger_promote(thread);
    if (UNLIKELY(is_activity(frame.mark)))
        tally_set_activity(thread, frame.mark, -1);
    if (!is_innermost || !tracer.recording || !tracer.annotations)
        return;
    thread->operation = thread->depth ? thread->frames[thread->depth - 1].operation : resting_operation;
    if (frame.native_depth == thread->native_depth) /* else the call that it was opened in has returned */
        thread->callable = frame.outer_callable;
    if (tracer.timing)
        ledger_stamp(thread, true);
    if (UNLIKELY(tracer.watcher))
        operations_announce(thread);
}
