/* Hook: stands in for a library's Python function. It adds no frame to tracebacks, answers for the
 * function's attributes, and pickles as the function, so that a pickle loads where we are absent. */
#include "core.h"

#include <stddef.h>
#include <structmember.h>

enum HookKind {
    HOOK_OPERATION,
    HOOK_ENV_STEP,
    HOOK_VECTOR_STEP,
    HOOK_ACTING,
    HOOK_PLAIN, /* only for its observer */
    HOOK_LAYER, /* from here on, the kinds for a module's functions */
    HOOK_LOOK_UP,
    HOOK_ACTIVITY,
};

/* Py_TPFLAGS_HAVE_VECTORCALL: in every Python that we support, but in the limited API only from 3.12. */
#define HAVE_VECTORCALL (1UL << 11)

typedef struct {
    PyObject head;
    PyObject *function;
    PyObject *answers; /* for HOOK_LOOK_UP: what the function has returned, by its last argument */
    PyObject *observer; /* if any, is shown the first argument before and after the call */
    PyObject *weak_references;
    PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);
    uint16_t target; /* an operation, a callable (HOOK_LAYER), an activity, or that argument's place */
    uint8_t kind;
} Hook;

PyObject *method_type;
static int vector_steps_open;

static PyObject *call_with_vector(PyObject *function, PyObject *const *values, Py_ssize_t count, PyObject *names)
{
    PyObject *arguments = PyTuple_New(count), *keywords = PyDict_New();
    bool failed = !arguments || !keywords;
    for (Py_ssize_t index = 0; !failed && index < count; index++)
        failed = PyTuple_SetItem(arguments, index, Py_NewRef(values[index])) < 0;
    for (Py_ssize_t index = 0; !failed && names && index < PyTuple_Size(names); index++)
        failed = PyDict_SetItem(keywords, PyTuple_GetItem(names, index), values[count + index]) < 0;
    PyObject *result = failed ? NULL : PyObject_Call(function, arguments, keywords);
    Py_XDECREF(arguments);
    Py_XDECREF(keywords);
    return result;
}

static PyObject *look_up(PyObject *self, PyObject *const *values, size_t flagged_count, PyObject *names)
{
    const Hook *hook = (Hook *)self;
    Py_ssize_t count = (Py_ssize_t)(flagged_count & PY_SSIZE_T_MAX);
    bool is_plain = count == hook->target + 1 && !names && PyUnicode_CheckExact(values[hook->target]);
    PyObject *answer = is_plain ? PyDict_GetItemWithError(hook->answers, values[hook->target]) : NULL;
    return LIKELY(answer) ? Py_NewRef(answer) : call_with_vector(hook->function, values, count, names);
}

static PyObject *hook_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", "", "", "answers", "observer", NULL};
    PyObject *function, *answers = NULL, *observer = Py_None;
    unsigned char kind;
    unsigned short target;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "ObH|O!O", names, &function, &kind, &target, &PyDict_Type,
                                     &answers, &observer))
        return NULL;
    if (kind == HOOK_LOOK_UP ? !answers
        : kind == HOOK_ACTIVITY ? target >= ACTIVITIES
        : kind == HOOK_LAYER    ? target >= MAX_CALLABLES || !callables[target].name
                                : target >= MAX_OPERATIONS || !operation_names[target])
        return PyErr_Format(PyExc_ValueError, "no such target");
    Hook *hook = (Hook *)PyType_GenericAlloc(type, 0);
    if (!hook)
        return NULL;
    hook->function = Py_NewRef(function);
    hook->answers = Py_XNewRef(answers);
    hook->observer = observer == Py_None ? NULL : Py_NewRef(observer);
    hook->vectorcall = kind == HOOK_LOOK_UP ? look_up : NULL;
    hook->kind = kind;
    hook->target = target;
    if (kind == HOOK_LAYER)
        callables[target].original = (EntryPoint)(void (*)(void))PyObject_Call;
    return &hook->head;
}

static int hook_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((Hook *)self)->function);
    Py_VISIT(((Hook *)self)->answers);
    Py_VISIT(((Hook *)self)->observer);
    return 0;
}

static void hook_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    Py_XDECREF(((Hook *)self)->function);
    Py_XDECREF(((Hook *)self)->answers);
    Py_XDECREF(((Hook *)self)->observer);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

/* A script's own operations win. So does an outer stage: a wrapped environment is one step, and a
 * policy called by the update is part of the update. */
static bool may_infer(const Thread *thread)
{
    return !thread->script_depth && (!thread->depth || operation_stages[thread->operation] == STAGE_OTHER);
}

/* Negative for an exception that is the program's: a signal handler may run inside a property. */
static long vector_size(PyObject *arguments)
{
    PyObject *size = PyTuple_Size(arguments) ? PyObject_GetAttrString(PyTuple_GetItem(arguments, 0), "num_envs") : NULL;
    long count = size ? PyLong_AsLong(size) : 1;
    Py_XDECREF(size);
    if (PyErr_Occurred()) {
        if (!PyErr_ExceptionMatches(PyExc_AttributeError) && !PyErr_ExceptionMatches(PyExc_TypeError)
            && !PyErr_ExceptionMatches(PyExc_NotImplementedError))
            return -1;
        PyErr_Clear();
    }
    return count > 0 ? count : 1;
}

/* The listener catches an observer's faults, so an exception here is a signal handler's. */
static bool observe(const Hook *hook, PyObject *arguments)
{
    if (!PyTuple_Size(arguments))
        return true;
    PyObject *answer = PyObject_CallMethod(tracer.listener, "observe", "OO", hook->observer, PyTuple_GetItem(arguments, 0));
    Py_XDECREF(answer);
    return answer != NULL;
}

static PyObject *call_observed(const Hook *hook, PyObject *arguments, PyObject *keywords)
{
    if (LIKELY(!hook->observer))
        return PyObject_Call(hook->function, arguments, keywords);
    PyObject *result = observe(hook, arguments) ? PyObject_Call(hook->function, arguments, keywords) : NULL;
    if (result && !observe(hook, arguments))
        Py_CLEAR(result);
    return result;
}

static PyObject *call_in_activity(const Hook *hook, Thread *thread, PyObject *arguments, PyObject *keywords)
{
    tally_change_activity(thread, (uint8_t)hook->target, 1);
    PyObject *result = PyObject_Call(hook->function, arguments, keywords);
    tally_change_activity(thread, (uint8_t)hook->target, -1);
    return result;
}

static PyObject *call_in_operation(const Hook *hook, Thread *thread, PyObject *arguments, PyObject *keywords)
{
    bool opens = may_infer(thread);
    if (opens)
        operation_open(thread, hook->target, ORIGIN_INFERRED);
    if (tracer.timing)
        ledger_current_site(thread)->hooked++;
    PyObject *result = call_observed(hook, arguments, keywords);
    if (opens)
        operation_close(thread, hook->target, ORIGIN_INFERRED);
    return result;
}

/* Only the outermost call counts steps. A vector whose environments ran elsewhere has "delegated" its
 * steps, which tells the analysis not to count the workers' as well. */
static PyObject *call_environment(const Hook *hook, Thread *thread, PyObject *arguments, PyObject *keywords)
{
    int outer_depth = thread->env_depth++;
    bool serves_another_threads_vector = !outer_depth && vector_steps_open;
    if (!outer_depth) {
        thread->vector_size = 0;
        thread->stepped_inside_vector = false;
        if (hook->kind != HOOK_OPERATION)
            loop_leave_startup();
    }
    bool opens_vector = hook->kind == HOOK_VECTOR_STEP && !thread->vector_size;
    if (opens_vector && (thread->vector_size = vector_size(arguments)) < 0) {
        thread->vector_size = 0;
        thread->env_depth = outer_depth;
        return NULL;
    }
    if (hook->kind != HOOK_VECTOR_STEP && thread->vector_size)
        thread->stepped_inside_vector |= hook->kind == HOOK_ENV_STEP;

    vector_steps_open += opens_vector;
    PyObject *result = call_in_operation(hook, thread, arguments, keywords);
    vector_steps_open -= opens_vector;

    thread->env_depth = outer_depth;
    if (outer_depth || !result || hook->kind == HOOK_OPERATION || !tracer.recording)
        return result;
    if (!thread->vector_size && serves_another_threads_vector)
        return result;
    Counters *counters = live_counters();
    counters->env_steps += thread->vector_size ? (uint64_t)thread->vector_size : 1;
    counters->delegated_steps += thread->stepped_inside_vector ? 0 : (uint64_t)thread->vector_size;
    counters->step_calls++;
    tally_step();
    return result;
}

static PyObject *hook_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const Hook *hook = (Hook *)self;
    if (hook->kind == HOOK_LAYER)
        return call_through(hook->function, arguments, keywords, NULL, NULL, hook->target);
    if (!tracer.recording || !tracer.adapters || hook->kind == HOOK_LOOK_UP)
        return PyObject_Call(hook->function, arguments, keywords);
    if (hook->kind == HOOK_PLAIN)
        return call_observed(hook, arguments, keywords);
    if (hook->kind == HOOK_ACTIVITY)
        return call_in_activity(hook, this_thread, arguments, keywords);
    Thread *thread = calling_thread();
    if (!thread)
        return NULL;
    if (hook->kind == HOOK_ACTING) {
        if (thread == &main_thread && !thread->depth && !thread->native_depth && tracer.timing)
            loop_enter(CUE_INPUT, LAYER_PYTHON)->hooked++;
        return PyObject_Call(hook->function, arguments, keywords);
    }
    if (operation_stages[hook->target] == STAGE_SIMULATION)
        return call_environment(hook, thread, arguments, keywords);
    return call_in_operation(hook, thread, arguments, keywords);
}

/* Looked up on the class, a hook is the plain function: inspect, pickle and mock see nothing of us. */
static PyObject *hook_get(PyObject *self, PyObject *instance, PyObject *type)
{
    (void)type;
    if (!instance || instance == Py_None)
        return Py_NewRef(((Hook *)self)->function);
    return PyObject_CallFunctionObjArgs(method_type, self, instance, NULL);
}

/* For inspect.getattr_static, with which torch.compile looks for a function's stand-in. */
static PyObject *hook_static_attributes(PyObject *self, void *unused)
{
    (void)unused;
    return PyObject_GetAttrString(((Hook *)self)->function, "__dict__");
}

/* Even __class__ is the function's: torch.compile then traces through us, and builds the same graph. */
static PyObject *hook_getattr(PyObject *self, PyObject *name)
{
    static const char *const own[] = {"__call__", "__get__", "__reduce_ex__", NULL};
    for (const char *const *attribute = own; *attribute; attribute++)
        if (PyUnicode_CompareWithASCIIString(name, *attribute) == 0)
            return PyObject_GenericGetAttr(self, name);
    PyObject *function = ((Hook *)self)->function;
    if (PyUnicode_CompareWithASCIIString(name, "__wrapped__") == 0)
        return Py_NewRef(function);
    return PyObject_GetAttr(function, name);
}

static int hook_setattr(PyObject *self, PyObject *name, PyObject *value)
{
    return PyObject_SetAttr(((Hook *)self)->function, name, value);
}

static PyObject *hook_repr(PyObject *self)
{
    return PyObject_Repr(((Hook *)self)->function);
}

static PyObject *hook_reduce(PyObject *self, PyObject *protocol)
{
    (void)protocol;
    const Hook *hook = (Hook *)self;
    if (hook->kind >= HOOK_LAYER) /* a module's function, which pickle finds by name */
        return PyObject_GetAttrString(hook->function, "__name__");
    PyObject *operator = PyImport_ImportModule("operator");
    PyObject *getitem = operator ? PyObject_GetAttrString(operator, "getitem") : NULL;
    Py_XDECREF(operator);
    return getitem ? Py_BuildValue("N((O)i)", getitem, hook->function, 0) : NULL;
}

static PyMethodDef hook_methods[] = {{"__reduce_ex__", hook_reduce, METH_O, NULL}, {NULL}};

static PyGetSetDef hook_attributes[] = {{"__dict__", hook_static_attributes, NULL, NULL, NULL}, {NULL}};

static PyMemberDef hook_offsets[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Hook, weak_references), READONLY, NULL},
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Hook, vectorcall), READONLY, NULL},
    {NULL},
};

static PyType_Slot hook_slots[] = {
    {Py_tp_new, hook_new},           {Py_tp_dealloc, hook_dealloc},
    {Py_tp_traverse, hook_traverse}, {Py_tp_call, hook_call},
    {Py_tp_descr_get, hook_get},     {Py_tp_getattro, hook_getattr},
    {Py_tp_setattro, hook_setattr},  {Py_tp_repr, hook_repr},
    {Py_tp_methods, hook_methods},   {Py_tp_getset, hook_attributes},
    {Py_tp_members, hook_offsets},   {0},
};

/* As a method descriptor, `env.step(action)` reaches us without a bound method being made. */
PyType_Spec hook_spec = {
    "rlscope.tracer._core.Hook", sizeof(Hook), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_METHOD_DESCRIPTOR | HAVE_VECTORCALL,
    hook_slots,
};
