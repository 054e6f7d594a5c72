// Lets the caller of a long run stop it between blocks of work.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>

namespace ortcy {

// A session sets one on its thread for the length of a run. Other hosts set none.
struct Watch {
  // May run Python's signal handlers, and so any other model. It is therefore never called inside
  // the pool's loop, and no thread_scratch may be in use across it.
  bool (*should_stop)(Watch*);
  int64_t due;  // when to ask next, by `nanoseconds`; 0 until a kernel has checked in
};

inline thread_local Watch* current_watch = nullptr;

inline constexpr int64_t kWaveNanoseconds = 25'000'000;

inline int64_t nanoseconds() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

// Throws if the run is to stop. It asks once a wave, and otherwise only reads the clock.
inline void check_in() {
  Watch* const watch = current_watch;
  if (!watch || nanoseconds() < watch->due) return;
  if (watch->due && watch->should_stop(watch)) throw std::runtime_error("the run was stopped");
  watch->due = nanoseconds() + kWaveNanoseconds;
}

// For a serial loop whose turns are too short to read the clock in each.
inline void check_in_at(size_t turn) {
  if (turn % 256 == 255) check_in();
}

// Hides the thread's watch for as long as it lives.
class Unwatched {
 public:
  Unwatched() : watch_(current_watch) { current_watch = nullptr; }
  ~Unwatched() { current_watch = watch_; }
  Unwatched(const Unwatched&) = delete;

 private:
  Watch* watch_;
};

}  // namespace ortcy
