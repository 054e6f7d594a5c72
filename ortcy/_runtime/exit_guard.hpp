// Keeps `exit` from destroying the runtime's globals while a daemon thread is still inside it.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "_system/calls.hpp"

namespace ortcy::exit_guard {

inline std::atomic<long> calls{0};  // in progress, on any thread
inline std::atomic<bool> exiting{false};
inline thread_local bool this_thread_exits = false;

inline bool has_calls() { return calls > 0; }
inline void end_call() { --calls; }

// Never returns once another thread has begun to exit. Python stops a daemon thread when it asks
// for the GIL, which a compiled loop may never do.
inline void begin_call() {
  ++calls;
  if (!exiting || this_thread_exits) return;
  end_call();
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// A forked child has none of the threads that were counted.
inline void forget_calls() { calls = 0; }

// Runs once Python has finalized, and so has flushed its own files. Waits a little for the calls
// in progress. If one goes on, the process ends before any destructor runs.
inline void before_exit() {
  exiting = this_thread_exits = true;
  for (int waited_ms = 0; has_calls() && waited_ms < 200; ++waited_ms)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  os::skip_destructors_if<has_calls>();
}

}  // namespace ortcy::exit_guard
