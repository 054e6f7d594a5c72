"""Keeps `exit` from destroying the runtime's globals while a daemon thread is still inside it."""

from ortcy._runtime.api cimport default_run_options, ort

import os


cdef extern from * nogil:
    """
    #include <unistd.h>
    #include <atomic>
    #include <cstdio>
    #include <cstdlib>

    static std::atomic<long> ortcy_calls{0};
    static std::atomic<bool> ortcy_exiting{false};
    static thread_local bool ortcy_this_thread_exits = false;

    static void ortcy_end_call() { --ortcy_calls; }

    static void ortcy_begin_call() {
      ++ortcy_calls;
      if (!ortcy_exiting || ortcy_this_thread_exits) return;
      // A compiled loop needs no GIL, so nothing else would stop it.
      ortcy_end_call();
      for (;;) pause();
    }

    // Runs once Python has finalized, and so has flushed its own files.
    static void ortcy_guard_exit() {
      ortcy_exiting = ortcy_this_thread_exits = true;
      for (int waited_ms = 0; ortcy_calls > 0 && waited_ms < 200; ++waited_ms) usleep(1000);
    #ifdef __GLIBC__
      // Handlers run last to first, so this one precedes the destructors.
      on_exit([](int status, void*) {
        if (ortcy_calls <= 0) return;
        fcloseall();  // flushes as `exit` does; `fflush` would wait for a thread that reads stdin
        _exit(status);
      }, nullptr);
    #endif
    }
    """
    void ortcy_begin_call()
    void ortcy_end_call()
    void set_calls "ortcy_calls.store"(long count)
    void ortcy_guard_exit()
    int Py_AtExit(void (*handler)() noexcept nogil)


cdef void begin_call() noexcept nogil:
    ortcy_begin_call()


cdef void end_call() noexcept nogil:
    ortcy_end_call()


cdef OrtStatus* execute(
    OrtSession* session, const OrtRunOptions* options, const char* const* input_names,
    const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
    size_t output_count, OrtValue** outputs
) noexcept nogil:
    if options == NULL:
        options = default_run_options
    begin_call()
    cdef OrtStatus* status = ort.Run(
        session, options, input_names, inputs, input_count, output_names, output_count, outputs
    )
    end_call()
    return status


cdef OrtStatus* execute_bound(OrtSession* session, const OrtIoBinding* binding) noexcept nogil:
    begin_call()
    cdef OrtStatus* status = ort.RunWithBinding(session, default_run_options, binding)
    end_call()
    return status


Py_AtExit(ortcy_guard_exit)
os.register_at_fork(after_in_child=lambda: set_calls(0))
