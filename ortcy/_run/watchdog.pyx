"""One thread that stops runs whose time is up, or whose RunOptions say `terminate`.

It takes no lock. This module is compiled and its bookkeeping calls only C, so neither Ctrl-C nor
another thread can come between two of those steps.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ortcy._runtime.api cimport check, ort
from ortcy._runtime.package cimport handle_of, later

import sys
import warnings
from _thread import start_new_thread
from queue import Empty, SimpleQueue

from ortcy._runtime.api import is_shared
from ortcy._runtime.package import too_old
from ortcy._system import after_fork
from ortcy.errors import RunCancelled, RunTimeout


cdef extern from "_runtime/package_objects.hpp" namespace "ortcy":
    void* wrapped_object(PyObject* instance)

cdef extern from "common/watch.hpp" namespace "ortcy":
    int64_t nanoseconds()

# Nothing tells when `terminate` is set, so it is polled.
cdef double POLL_SECONDS = 0.002
cdef double LONGEST_SLEEP = 3600  # a wait cannot be infinite

cdef const char* SHRINK_ARENA = "memory.enable_memory_arena_shrinkage"
cdef str TERMINATED = "the run was stopped by its RunOptions.terminate"

cdef object readable_class = None  # the last class in whose instances `take` has found a handle
cdef set limits = set()
cdef object wake_ups = None  # the thread's queue, once it is started
cdef double wakes_at = INFINITY


cdef inline double monotonic() noexcept:
    return 1e-9 * nanoseconds()


cdef int copy_settings(const OrtRunOptions* source, OrtRunOptions* target) except -1:
    """Copies all that a run on the CPU reads, but for `terminate` and adapters."""
    cdef int level
    cdef const char* text
    check(ort.RunOptionsGetRunLogSeverityLevel(source, &level))
    check(ort.RunOptionsSetRunLogSeverityLevel(target, level))
    check(ort.RunOptionsGetRunLogVerbosityLevel(source, &level))
    check(ort.RunOptionsSetRunLogVerbosityLevel(target, level))
    check(ort.RunOptionsGetRunTag(source, &text))
    check(ort.RunOptionsSetRunTag(target, text))
    text = later().GetRunConfigEntry(source, SHRINK_ARENA)
    return 0 if text == NULL else check(ort.AddRunConfigEntry(target, SHRINK_ARENA, text))


cdef bint needs_original(Model model) except -1:
    """Whether a run may read an adapter or a provider's entries, which no call can list."""
    if model.plan is not None:
        return False
    if <size_t>model.input_count < model.inputs.ports.size():
        return True
    options = model.options
    return (options.providers or options.given is not None) and options.offloads


@cython.final
cdef class Limit(Control):
    """What may stop one run. Its time starts when it is made, and `start` has it watched.

    The run gets a copy of the caller's RunOptions where it can. A time limit then stops no other
    run that shares them, and the caller may change them meanwhile.
    """

    def __cinit__(self, timeout, run_options):
        if timeout is not None and not hasattr(timeout, "__float__"):
            raise TypeError(f"timeout is {timeout!r}; it must be a number of seconds, or None")
        cdef double seconds = INFINITY if timeout is None else timeout
        if not seconds >= 0:
            raise ValueError(f"timeout is {timeout}; it must be a number of seconds, or None")
        self.timeout, self.run_options = timeout, run_options
        self.deadline = monotonic() + seconds
        check(ort.CreateRunOptions(&self.handle))
        self.copy = self.handle
        if type(run_options) is readable_class:
            self.original = <OrtRunOptions*>wrapped_object(<PyObject*>run_options)
        if self.original == NULL and run_options is not None:
            self.take(run_options)

    def __dealloc__(self):
        self.handle = self.copy  # for Control to release

    cpdef stop(self, reason):
        self.reason = reason
        self.stopped.store(True)
        check(ort.RunOptionsSetTerminate(self.copy))

    cdef int take(self, object run_options) except -1:
        """Finds the handle of `run_options`, or else copies what Python can read of them."""
        global readable_class
        if not hasattr(run_options, "terminate"):
            raise TypeError(f"run_options must be a RunOptions, not {type(run_options).__name__}")
        package = sys.modules.get("onnxruntime")
        if package is None or not isinstance(run_options, package.RunOptions):
            return 0
        if is_shared():
            self.original = <OrtRunOptions*>handle_of(run_options, "RunOptions")
            readable_class = type(run_options)
            return 0
        warnings.warn(too_old("run_options is read in part: an adapter or entry in it"))
        check(ort.RunOptionsSetRunLogSeverityLevel(self.handle, run_options.log_severity_level))
        return check(ort.RunOptionsSetRunTag(self.handle, run_options.logid.encode()))

    cdef object blame(self, object error):
        """What to raise for a failed run. The runtime may see `terminate` before the watchdog."""
        if self.handle == self.original and "terminate flag" in str(error):
            return RunCancelled(TERMINATED)
        return error

    cdef double enforce(self, double now) except -1:
        """Stops the run if that is due. Returns when to look again."""
        if self.run_options is not None and self.run_options.terminate:
            self.stop(RunCancelled(TERMINATED))
        elif now >= self.deadline:
            self.stop(RunTimeout(f"the run outlasted its timeout of {self.timeout} s"))
        elif self.run_options is None:
            return self.deadline
        else:
            return min(self.deadline, now + POLL_SECONDS)
        return INFINITY

    cdef int start(self, Model model) except -1:
        global wake_ups, wakes_at
        if self.original != NULL:
            if needs_original(model):
                self.handle = self.original
            else:
                copy_settings(self.original, self.handle)
        cdef double due = self.enforce(monotonic())
        if self.stopped.load():
            self.handle = self.copy  # whose `terminate` is set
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
