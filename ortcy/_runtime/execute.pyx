"""Calls the runtime without the GIL, in a way that a Control or Ctrl-C can stop."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject

from ortcy._runtime.api cimport check, default_run_options, error_from, load, ort
from ortcy._runtime.bundle cimport Watch, library
from ortcy.capi cimport OrtStatus

import threading

from ortcy._system import after_fork


cdef extern from "exit_guard.hpp" namespace "ortcy::exit_guard" nogil:
    void guard_begin "ortcy::exit_guard::begin_call"()
    void guard_end "ortcy::exit_guard::end_call"()
    void forget_calls()
    void before_exit()

cdef extern from "Python.h":
    unsigned long PyThread_get_thread_ident() nogil
    int Py_AtExit(void (*handler)() noexcept nogil)

# The only thread on which Python runs signal handlers.
cdef unsigned long main_thread = threading.main_thread().ident


cdef class Control:
    """Stops one run from another thread. A subclass makes its `handle`."""

    def __cinit__(self):
        load()

    def __dealloc__(self):
        if self.handle != NULL:
            ort.ReleaseRunOptions(self.handle)

    cpdef stop(self, reason):
        """Makes the run raise `reason` before its next node, or its kernel's next blocks."""
        self.reason = reason
        self.stopped.store(True)
        check(ort.RunOptionsSetTerminate(self.handle))


cdef void begin_call() noexcept nogil:
    guard_begin()


cdef void end_call() noexcept nogil:
    guard_end()


cdef inline bint is_stopped(Control control) noexcept nogil:
    return control is not None and control.stopped.load()


cdef void note_interruption(RunWatch* run) noexcept with gil:
    try:
        if is_stopped(<Control>run.control):
            raise (<Control>run.control).reason
        PyErr_CheckSignals()
    except BaseException as error:
        Py_INCREF(error)
        run.interruption = <PyObject*>error


cdef bool should_stop(Watch* watch) noexcept nogil:
    cdef RunWatch* run = <RunWatch*>watch
    cdef bint hears_signals = PyThread_get_thread_ident() == main_thread
    if run.interruption == NULL and (hears_signals or is_stopped(<Control>run.control)):
        note_interruption(run)
    return run.interruption != NULL


cdef void start_watch(RunWatch* run, bint has_kernels, Control control) noexcept nogil:
    run.watch.should_stop, run.watch.due = should_stop, 0
    run.control = <PyObject*>control
    run.interruption = NULL
    run.slot = NULL
    if has_kernels:
        run.slot = library.watch_slot()
        run.outer = run.slot[0]
        run.slot[0] = &run.watch


cdef int raise_failure(RunWatch* run, OrtStatus* status) except -1 with gil:
    error = None if status == NULL else error_from(status)
    if run.interruption != NULL:
        error = <object>run.interruption
        Py_DECREF(error)
    elif is_stopped(<Control>run.control):
        error = (<Control>run.control).reason
    raise error


cdef int end_watch(RunWatch* run, OrtStatus* status) except -1 nogil:
    if run.slot != NULL:
        run.slot[0] = run.outer
    return 0 if status == NULL and run.interruption == NULL else raise_failure(run, status)


cdef int execute(
    OrtSession* session, bint has_kernels, Control control, const char* const* input_names,
    const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
    size_t output_count, OrtValue** outputs
) except -1 nogil:
    cdef const OrtRunOptions* options = default_run_options if control is None else control.handle
    cdef RunWatch run
    start_watch(&run, has_kernels, control)
    guard_begin()
    cdef OrtStatus* status = ort.Run(
        session, options, input_names, inputs, input_count, output_names, output_count, outputs
    )
    guard_end()
    return end_watch(&run, status)


cdef int execute_bound(
    OrtSession* session, bint has_kernels, const OrtIoBinding* binding
) except -1 nogil:
    cdef RunWatch run
    start_watch(&run, has_kernels, None)
    guard_begin()
    cdef OrtStatus* status = ort.RunWithBinding(session, default_run_options, binding)
    guard_end()
    return end_watch(&run, status)


cdef int execute_direct(DirectCall* call, Control control) except -1 nogil:
    cdef RunWatch run
    start_watch(&run, True, control)
    library.run(call[0])
    return end_watch(&run, NULL)


def _reset_in_child():
    global main_thread
    main_thread = PyThread_get_thread_ident()
    forget_calls()


Py_AtExit(before_exit)
after_fork(_reset_in_child)
