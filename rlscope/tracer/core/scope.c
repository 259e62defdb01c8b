/* Scope: the context manager behind a script's operations. */
#include "core.h"

typedef struct {
    PyObject head;
    uint16_t operation;
    bool is_strict;
} Scope;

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
    Thread *thread = thread_adopt();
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
    Thread *thread = thread_adopt();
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

static PyType_Slot scope_slots[] = {{Py_tp_init, scope_init}, {Py_tp_methods, scope_methods}, {0}};

PyType_Spec scope_spec = {
    "rlscope.tracer._core.Scope", sizeof(Scope), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, scope_slots,
};
