/* The Python face of the core. rlscope/tracer/_core.pyi describes each function. */
#include "core.h"

#include <pthread.h>
#include <sys/mman.h>

#define FUNCTION(name) static PyObject *name(__attribute__((unused)) PyObject *module, PyObject *arguments)
#define PROCEDURE(name) \
    static PyObject *name(__attribute__((unused)) PyObject *module, __attribute__((unused)) PyObject *unused)

static uint32_t callable_count, operation_count;
static Instant birth;

static void finish(void)
{
    ledger_flush(ENDING_EXIT);
    tracer.recording = tracer.timing = false;
    heartbeat_stop();
}

#ifdef __GLIBC__
static void note_exit_status(int status, __attribute__((unused)) void *unused)
{
    store_exit_status(status);
}
#endif

/* The mapping is shared with the parent: a child must not touch it. */
static void abandon_parents_trace(void)
{
    tracer.recording = tracer.timing = false;
    heartbeat_forget();
}

FUNCTION(prepare)
{
    int use_tsc;
    PyObject *listener;
    if (!PyArg_ParseTuple(arguments, "Op", &listener, &use_tsc))
        return NULL;
    if (!tracer.listener) {
        pthread_atfork(NULL, NULL, abandon_parents_trace);
        Py_AtExit(finish);
        atexit(finish); /* for a library that calls exit() */
#ifdef __GLIBC__
        on_exit(note_exit_status, NULL);
#endif
    }
    tracer.listener = Py_NewRef(listener);
    tracer.use_tsc = use_tsc;
    birth = read_instant();
    Py_RETURN_NONE;
}

FUNCTION(start)
{
    const char *path;
    Py_ssize_t path_size;
    unsigned long long timeline_budget;
    int annotations, adapters, checking;
    if (!PyArg_ParseTuple(arguments, "z#Kppp", &path, &path_size, &timeline_budget, &annotations, &adapters, &checking))
        return NULL;
    tracer.recording = tracer.timing = false;
    heartbeat_stop();
    if (store_open(path, birth) < 0)
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    tracer.annotations = annotations;
    tracer.adapters = adapters;
    tracer.checking = checking;
    threads_reset();
    tally_reset();
    loop_reset();
    check_reset();
    ledger_begin(timeline_budget);
    heartbeat_start();
    Py_RETURN_NONE;
}

FUNCTION(rename_trace)
{
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    store_rename(path);
    Py_RETURN_NONE;
}

FUNCTION(set_phase)
{
    unsigned short phase;
    int opens_window;
    if (!PyArg_ParseTuple(arguments, "Hp", &phase, &opens_window))
        return NULL;
    if (!tracer.recording)
        Py_RETURN_NONE;
    if (opens_window)
        timeline_renew_budget();
    ledger_set_phase(phase);
    if (tracer.watcher)
        operations_announce(this_thread);
    Py_RETURN_NONE;
}

FUNCTION(watch_operations)
{
    PyObject *watcher, *previous = tracer.watcher;
    if (!PyArg_ParseTuple(arguments, "O", &watcher))
        return NULL;
    tracer.watcher = watcher == Py_None ? NULL : Py_NewRef(watcher);
    Py_XDECREF(previous);
    Py_RETURN_NONE;
}

PROCEDURE(stop_inferring)
{
    tracer.adapters = false;
    if (tracer.recording && resting_operation != OPERATION_STARTUP)
        loop_set_resting_operation(OPERATION_NONE);
    Py_RETURN_NONE;
}

PROCEDURE(begin_exit)
{
    if (tracer.recording)
        loop_set_resting_operation(OPERATION_EXIT);
    Py_RETURN_NONE;
}

static int restart_heartbeat(void *unused)
{
    (void)unused;
    heartbeat_start();
    return 0;
}

PROCEDURE(before_fork)
{
    heartbeat_stop();
    Py_RETURN_NONE;
}

/* Not at once: os.fork has yet to count the threads. */
PROCEDURE(after_fork)
{
    ledger_wake();
    Py_AddPendingCall(restart_heartbeat, NULL);
    Py_RETURN_NONE;
}

FUNCTION(note)
{
    const char *text;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "s#", &text, &size))
        return NULL;
    store_append(RECORD_NOTE, NULL, 0, text, (size_t)size);
    Py_RETURN_NONE;
}

FUNCTION(set_progress)
{
    double fields[PROGRESS_FIELDS];
    if (!PyArg_ParseTuple(arguments, "ddddd", &fields[0], &fields[1], &fields[2], &fields[3], &fields[4]))
        return NULL;
    if (tracer.recording)
        memcpy(mapped->header.progress, fields, sizeof fields);
    Py_RETURN_NONE;
}

PROCEDURE(ticks)
{
    return PyLong_FromUnsignedLongLong(read_ticks());
}

PROCEDURE(pace)
{
    if (!tracer.timing || this_thread != &main_thread)
        return PyErr_Format(PyExc_RuntimeError, "only for the microbenchmark");
    return PyLong_FromUnsignedLongLong(pace_measure());
}

FUNCTION(charge_own_work)
{
    unsigned long long began;
    if (!PyArg_ParseTuple(arguments, "K", &began))
        return NULL;
    if (tracer.recording && this_thread) {
        /* Only since the last event: what came before it lies in another site. */
        uint64_t since = mapped->header.live_since > began ? mapped->header.live_since : began;
        uint64_t now = read_ticks();
        ledger_current_site(this_thread)->own_ticks += now > since ? now - since : 0;
    }
    Py_RETURN_NONE;
}

FUNCTION(ticks_in)
{
    unsigned short callable;
    if (!PyArg_ParseTuple(arguments, "H", &callable))
        return NULL;
    uint64_t total = 0;
    for (uint32_t site = 0; mapped && site < mapped->header.site_count; site++)
        total += mapped->sites[site].callable == callable ? mapped->sites[site].ticks : 0;
    return PyLong_FromUnsignedLongLong(total);
}

FUNCTION(set_timing)
{
    int timing;
    if (!PyArg_ParseTuple(arguments, "p", &timing))
        return NULL;
    tracer.recording = tracer.timing = timing && mapped;
    Py_RETURN_NONE;
}

PROCEDURE(open_operation)
{
    const Frame *frame = this_thread ? innermost_strict_frame(this_thread) : NULL;
    return Py_BuildValue("z", frame ? operation_names[frame->operation] : NULL);
}

PROCEDURE(count_openings)
{
    return PyLong_FromUnsignedLongLong(operations_opened);
}

FUNCTION(define_operation)
{
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    if (operation_count == MAX_OPERATIONS)
        return PyErr_Format(PyExc_OverflowError, "more than %d operation names", MAX_OPERATIONS);
    if (!(operation_names[operation_count] = strdup(name)))
        return PyErr_NoMemory();
    return PyLong_FromUnsignedLong(operation_count++);
}

FUNCTION(describe_operation)
{
    unsigned short operation;
    unsigned char stage, mark;
    if (!PyArg_ParseTuple(arguments, "Hbb", &operation, &stage, &mark))
        return NULL;
    operation_stages[operation % MAX_OPERATIONS] = stage;
    operation_marks[operation % MAX_OPERATIONS] = mark;
    Py_RETURN_NONE;
}

FUNCTION(change_activity)
{
    unsigned char activity;
    int change;
    if (!PyArg_ParseTuple(arguments, "bi", &activity, &change))
        return NULL;
    if (tracer.recording && (tracer.adapters || change < 0))
        tally_change_activity(this_thread, activity % ACTIVITIES, change);
    Py_RETURN_NONE;
}

FUNCTION(count_gradient_steps)
{
    unsigned long long count;
    if (!PyArg_ParseTuple(arguments, "K", &count))
        return NULL;
    if (tracer.recording)
        live_counters()->gradient_steps += count;
    Py_RETURN_NONE;
}

FUNCTION(define_callable)
{
    const char *name;
    unsigned char layer, cue;
    unsigned long long original;
    if (!PyArg_ParseTuple(arguments, "sbbK", &name, &layer, &cue, &original))
        return NULL;
    if (callable_count == PACE_CALLER)
        return PyErr_Format(PyExc_OverflowError, "more than %d native entry points", MAX_CALLABLES);
    if (!(name = strdup(name)))
        return PyErr_NoMemory();
    callables[callable_count] =
        (Callable){.original = (EntryPoint)(uintptr_t)original, .name = name, .layer = layer % LAYERS, .cue = cue};
    callable_count++;
    return Py_BuildValue("IN", callable_count - 1, PyLong_FromVoidPtr(stub_address(callable_count - 1)));
}

static PyObject *read_word(__attribute__((unused)) PyObject *module, PyObject *address)
{
    void **word = PyLong_AsVoidPtr(address);
    if (!word)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "null address");
    return PyLong_FromVoidPtr(*word);
}

FUNCTION(write_word)
{
    unsigned long long address, value;
    int protection;
    if (!PyArg_ParseTuple(arguments, "KKi", &address, &value, &protection))
        return NULL;
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)(uintptr_t)(address - address % page_size);
    bool is_read_only = !(protection & PROT_WRITE);
    if (is_read_only && mprotect(page, page_size, protection | PROT_WRITE) < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    *(uintptr_t *)(uintptr_t)address = (uintptr_t)value;
    if (is_read_only)
        mprotect(page, page_size, protection);
    Py_RETURN_NONE;
}

FUNCTION(type_slot)
{
    PyTypeObject *type;
    int slot;
    if (!PyArg_ParseTuple(arguments, "O!i", &PyType_Type, &type, &slot))
        return NULL;
    void *pointer = PyType_GetSlot(type, slot);
    return PyErr_Occurred() ? NULL : PyLong_FromVoidPtr(pointer);
}

FUNCTION(function_pointer)
{
    PyObject *function;
    if (!PyArg_ParseTuple(arguments, "O!", &PyCFunction_Type, &function))
        return NULL;
    return PyLong_FromVoidPtr((void *)PyCFunction_GetFunction(function));
}

PROCEDURE(identity_slots)
{
    keep_function_identity(&PyCFunction_Type);
    return Py_BuildValue("NN", PyLong_FromVoidPtr(identity_slot(true)), PyLong_FromVoidPtr(identity_slot(false)));
}

PROCEDURE(plain_probe)
{
    Py_RETURN_NONE;
}

#define TAKES_ARGUMENTS(name) {#name, name, METH_VARARGS, NULL}
#define TAKES_NOTHING(name) {#name, name, METH_NOARGS, NULL}

static PyMethodDef functions[] = {
    TAKES_ARGUMENTS(prepare),
    TAKES_ARGUMENTS(start),
    TAKES_ARGUMENTS(rename_trace),
    TAKES_ARGUMENTS(set_phase),
    TAKES_ARGUMENTS(watch_operations),
    TAKES_NOTHING(stop_inferring),
    TAKES_NOTHING(begin_exit),
    TAKES_NOTHING(before_fork),
    TAKES_NOTHING(after_fork),
    TAKES_ARGUMENTS(note),
    TAKES_ARGUMENTS(set_progress),
    TAKES_NOTHING(ticks),
    TAKES_NOTHING(pace),
    TAKES_ARGUMENTS(charge_own_work),
    TAKES_ARGUMENTS(ticks_in),
    TAKES_ARGUMENTS(set_timing),
    TAKES_NOTHING(open_operation),
    TAKES_NOTHING(count_openings),
    TAKES_ARGUMENTS(define_operation),
    TAKES_ARGUMENTS(describe_operation),
    TAKES_ARGUMENTS(change_activity),
    TAKES_ARGUMENTS(count_gradient_steps),
    TAKES_ARGUMENTS(define_callable),
    {"read_word", read_word, METH_O, NULL},
    TAKES_ARGUMENTS(write_word),
    TAKES_ARGUMENTS(type_slot),
    TAKES_ARGUMENTS(function_pointer),
    TAKES_NOTHING(identity_slots),
    TAKES_NOTHING(plain_probe),
    {"stubbed_probe", plain_probe, METH_NOARGS, NULL},
    {NULL},
};

static int add_type(PyObject *module, PyObject *type)
{
    int status = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
    Py_XDECREF(type);
    return status;
}

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1, .m_methods = functions};
    PyObject *types = PyImport_ImportModule("types");
    method_type = types ? PyObject_GetAttrString(types, "MethodType") : NULL;
    Py_XDECREF(types);
    PyObject *module = method_type ? PyModule_Create(&definition) : NULL;
    if (module && (add_type(module, new_scope_type()) < 0 || add_type(module, PyType_FromSpec(&hook_spec)) < 0))
        Py_CLEAR(module);
    return module;
}
