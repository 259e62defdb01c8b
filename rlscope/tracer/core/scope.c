/* Scope: the context manager behind a script's operations. */
#include "core.h"

typedef struct {
    PyObject head;
    uint16_t operation;
    bool is_strict;
    PyObject *bound[2]; /* __enter__ and __exit__, which `with` would otherwise allocate each time */
} Scope;

typedef struct {
    PyObject head;
    int method;
} Binder;

static PyTypeObject *scope_type;

static int scope_init(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    unsigned short operation;
    int is_strict;
    if (!PyArg_ParseTuple(arguments, "Hp", &operation, &is_strict))
        return -1;
    if (operation >= MAX_OPERATIONS || !operation_names[operation]) {
        PyErr_SetString(PyExc_ValueError, "no such operation");
        return -1;
    }
    ((Scope *)self)->operation = operation;
    ((Scope *)self)->is_strict = is_strict;
    return 0;
}

/* A strict scope keeps its stack without the profiler too, so that it raises alike in both cases. */
static PyObject *scope_enter(PyObject *self, PyObject *unused)
{
    (void)unused;
    const Scope *scope = (Scope *)self;
    if (!tracer.recording && !scope->is_strict)
        Py_RETURN_NONE;
    Thread *thread = calling_thread();
    if (!thread)
        return NULL;
    for (int level = 0; scope->is_strict && level < thread->depth; level++)
        if (thread->frames[level].operation == scope->operation && thread->frames[level].origin == ORIGIN_STRICT)
            return PyObject_CallMethod(self, "_refuse_nesting", NULL);
    operation_open(thread, scope->operation, scope->is_strict ? ORIGIN_STRICT : ORIGIN_SCRIPT);
    Py_RETURN_NONE;
}

static PyObject *scope_exit(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    const Scope *scope = (Scope *)self;
    if (!tracer.recording && !scope->is_strict)
        Py_RETURN_NONE;
    Thread *thread = calling_thread();
    if (!thread)
        return NULL;
    if (!scope->is_strict) {
        operation_close(thread, scope->operation, ORIGIN_SCRIPT);
        Py_RETURN_NONE;
    }
    /* An exception on its way out matters more than the operations that it left open. */
    bool is_unwinding = count > 0 && arguments[0] != Py_None;
    const Frame *frame = innermost_strict_frame(thread);
    while (is_unwinding && frame && frame->operation != scope->operation) {
        operation_close(thread, frame->operation, ORIGIN_STRICT);
        frame = innermost_strict_frame(thread);
    }
    if (frame ? frame->operation != scope->operation && !thread->untracked_depth : count == 0)
        return PyObject_CallMethod(self, "_refuse_ending", "z", frame ? operation_names[frame->operation] : NULL);
    operation_close(thread, scope->operation, ORIGIN_STRICT);
    Py_RETURN_NONE;
}

static PyMethodDef scope_methods[] = {
    {"__enter__", scope_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))scope_exit, METH_FASTCALL, NULL},
    {NULL},
};

static int scope_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((Scope *)self)->bound[0]);
    Py_VISIT(((Scope *)self)->bound[1]);
    return 0;
}

static int scope_clear(PyObject *self)
{
    Py_CLEAR(((Scope *)self)->bound[0]);
    Py_CLEAR(((Scope *)self)->bound[1]);
    return 0;
}

/* Binder: the descriptor behind __enter__ and __exit__. */
static PyObject *binder_get(PyObject *self, PyObject *instance, PyObject *type)
{
    (void)type;
    static PyTypeObject *known_subclass; /* the stable ABI's subclass test is a call */
    if (!instance || instance == Py_None)
        return Py_NewRef(self);
    if (UNLIKELY(Py_TYPE(instance) != known_subclass)) {
        if (!PyObject_TypeCheck(instance, scope_type))
            return PyErr_Format(PyExc_TypeError, "not an operation");
        Py_XDECREF((PyObject *)known_subclass);
        known_subclass = (PyTypeObject *)Py_NewRef((PyObject *)Py_TYPE(instance));
    }
    int method = ((Binder *)self)->method;
    PyObject **bound = &((Scope *)instance)->bound[method];
    if (UNLIKELY(!*bound))
        *bound = PyCFunction_New(&scope_methods[method], instance);
    return Py_XNewRef(*bound);
}

/* contextlib.ExitStack calls type(scope).__enter__(scope). */
static PyObject *binder_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *instance = PyTuple_GetItem(arguments, 0);
    if (instance == Py_None)
        return PyErr_Format(PyExc_TypeError, "not an operation");
    PyObject *bound = instance ? binder_get(self, instance, NULL) : NULL;
    PyObject *rest = bound ? PyTuple_GetSlice(arguments, 1, PY_SSIZE_T_MAX) : NULL;
    PyObject *result = rest ? PyObject_Call(bound, rest, keywords) : NULL;
    Py_XDECREF(bound);
    Py_XDECREF(rest);
    return result;
}

PyObject *new_scope_type(void)
{
    static PyType_Slot binder_slots[] = {{Py_tp_descr_get, binder_get}, {Py_tp_call, binder_call}, {0}};
    static PyType_Spec binder_spec = {
        "rlscope.tracer._core.Binder", sizeof(Binder), 0, Py_TPFLAGS_DEFAULT, binder_slots,
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, scope_init}, {Py_tp_traverse, scope_traverse}, {Py_tp_clear, scope_clear}, {0},
    };
    static PyType_Spec spec = {
        "rlscope.tracer._core.Scope", sizeof(Scope), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots,
    };
    PyObject *binder_type = PyType_FromSpec(&binder_spec);
    PyObject *type = binder_type ? PyType_FromSpec(&spec) : NULL;
    for (int method = 0; type && method < 2; method++) {
        PyObject *binder = PyType_GenericAlloc((PyTypeObject *)binder_type, 0);
        if (binder)
            ((Binder *)binder)->method = method;
        if (!binder || PyObject_SetAttrString(type, scope_methods[method].ml_name, binder) < 0)
            Py_CLEAR(type);
        Py_XDECREF(binder);
    }
    Py_XDECREF(binder_type);
    scope_type = (PyTypeObject *)Py_XNewRef(type);
    return type;
}
