"""One thread that stops runs whose time is up, or whose RunOptions say `terminate`.

It takes no lock. This module is compiled and its bookkeeping calls only C, so neither Ctrl-C nor
another thread can come between two of those steps.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from ortcy._runtime.api cimport check, ort
from ortcy._runtime.package cimport handle_of
from ortcy.capi cimport OrtRunOptions

import sys
import warnings
from _thread import start_new_thread
from queue import Empty, SimpleQueue

from ortcy._runtime.api import is_shared
from ortcy._runtime.package import too_old
from ortcy._system import after_fork
from ortcy.errors import RunCancelled, RunTimeout


cdef extern from "_runtime/package_objects.hpp" namespace "ortcy":
    void* borrow_run_options(void* original)
    void* wrapped_object(PyObject* instance)

cdef extern from "common/watch.hpp" namespace "ortcy":
    int64_t nanoseconds()

# Nothing tells when `terminate` is set, so it is polled.
cdef double POLL_SECONDS = 0.002
cdef double LONGEST_SLEEP = 3600  # a wait cannot be infinite

cdef object borrowable = None  # the last class whose instances `take` has borrowed from
cdef set limits = set()
cdef object wake_ups = None  # the thread's queue, once it is started
cdef double wakes_at = INFINITY


cdef inline double monotonic() noexcept:
    return 1e-9 * nanoseconds()


cdef int borrow(Limit limit, void* original) except -1:
    if original == NULL:
        raise TypeError("this RunOptions was never initialised")
    cdef void* borrowed = borrow_run_options(original)
    if borrowed == NULL:
        raise MemoryError
    free(limit.handle)
    limit.handle, limit.borrows = <OrtRunOptions*>borrowed, True
    return check(ort.RunOptionsUnsetTerminate(limit.handle))  # `enforce` sets it, with a reason


@cython.final
cdef class Limit(Control):
    """What may stop one run. Its time starts when it is made, and `start` has it watched."""

    def __cinit__(self, timeout, run_options):
        if timeout is not None and not hasattr(timeout, "__float__"):
            raise TypeError(f"timeout is {timeout!r}; it must be a number of seconds, or None")
        cdef double seconds = INFINITY if timeout is None else timeout
        if not seconds >= 0:
            raise ValueError(f"timeout is {timeout}; it must be a number of seconds, or None")
        self.timeout, self.run_options = timeout, run_options
        self.deadline = monotonic() + seconds
        if type(run_options) is borrowable:
            borrow(self, wrapped_object(<PyObject*>run_options))
        else:
            self.take(run_options)

    def __dealloc__(self):
        if self.borrows:
            free(self.handle)
            self.handle = NULL

    cdef int take(self, object run_options) except -1:
        """Makes the handle, which follows `run_options` if that is onnxruntime's."""
        global borrowable
        cdef bint is_real = False
        if run_options is not None:
            if not hasattr(run_options, "terminate"):
                kind = type(run_options).__name__
                raise TypeError(f"run_options must be a RunOptions, not {kind}")
            package = sys.modules.get("onnxruntime")
            is_real = package is not None and isinstance(run_options, package.RunOptions)
        if is_real and is_shared():
            borrowable = type(run_options)
            return borrow(self, handle_of(run_options, "RunOptions"))
        check(ort.CreateRunOptions(&self.handle))
        if is_real:
            warnings.warn(too_old("run_options is read in part: an adapter or entry in it"))
            check(ort.RunOptionsSetRunLogSeverityLevel(self.handle, run_options.log_severity_level))
            check(ort.RunOptionsSetRunTag(self.handle, run_options.logid.encode()))
        return 0

    cdef double enforce(self, double now) except -1:
        """Stops the run if that is due. Returns when to look again."""
        if self.run_options is not None and self.run_options.terminate:
            self.stop(RunCancelled("the run was stopped by its RunOptions.terminate"))
        elif now >= self.deadline:
            self.stop(RunTimeout(f"the run outlasted its timeout of {self.timeout} s"))
        elif self.run_options is None:
            return self.deadline
        else:
            return min(self.deadline, now + POLL_SECONDS)
        return INFINITY

    cdef int renew(self) except -1:
        """For a run that begins later: its RunOptions may have freed what was borrowed."""
        if self.borrows:
            borrow(self, wrapped_object(<PyObject*>self.run_options))
            if self.stopped.load():
                self.stop(self.reason)
        return 0

    cdef int start(self) except -1:
        global wake_ups, wakes_at
        cdef double due = self.enforce(monotonic())
        if due < wakes_at:
            if wake_ups is None:
                queue = SimpleQueue()
                start_new_thread(_patrol, (queue,))
                wake_ups = queue
            wake_ups.put(None)
            wakes_at = due
        limits.add(self)
        return 0

    cdef int end(self) except -1:
        limits.discard(self)
        return 0


cdef double enforce_all() except -1:
    cdef double now = monotonic(), due = INFINITY
    cdef Limit limit
    for limit in list(limits):
        try:
            due = min(due, limit.enforce(now))
        except BaseException as error:  # of the caller's RunOptions; it must end only that run
            limit.stop(error)
    return due


def _patrol(queue):
    global wakes_at
    while True:
        wakes_at = INFINITY  # so that a limit added meanwhile wakes this thread again
        wakes_at = enforce_all()
        try:
            queue.get(timeout=min(max(wakes_at - monotonic(), 0), LONGEST_SLEEP))
        except Empty:
            pass


def _reset_in_child():
    global wake_ups, wakes_at
    wake_ups, wakes_at = None, INFINITY
    limits.clear()


after_fork(_reset_in_child)
