// Keeps `exit` from destroying the runtime's globals while a daemon thread is still inside it.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace ortcy::exit_guard {

inline std::atomic<long> calls{0};  // in progress, on any thread
inline std::atomic<bool> exiting{false};
inline thread_local bool this_thread_exits = false;

inline void end_call() { --calls; }

// Never returns once another thread has begun to exit. Python stops a daemon thread when it asks
// for the GIL, which a compiled loop may never do.
inline void begin_call() {
  ++calls;
  if (!exiting || this_thread_exits) return;
  end_call();
  for (;;) pause();
}

// A forked child has none of the threads that were counted.
inline void forget_calls() { calls = 0; }

// Runs once Python has finalized, and so has flushed its own files. Waits a little for the calls
// in progress. If one goes on, the process ends before any destructor runs.
inline void before_exit() {
  exiting = this_thread_exits = true;
  for (int waited_ms = 0; calls > 0 && waited_ms < 200; ++waited_ms) usleep(1000);
#ifdef __GLIBC__
  // Handlers run last to first, so this one precedes the destructors.
  on_exit(
      [](int status, void*) {
        if (calls <= 0) return;
        fcloseall();  // flushes as `exit` does; `fflush` would wait for a thread that reads stdin
        _exit(status);
      },
      nullptr);
#endif
}

}  // namespace ortcy::exit_guard
