// Splits work among threads, in a way that lets the run be stopped.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "common/watch.hpp"

namespace ortcy {

// Elements enough to be worth waking a thread for.
inline constexpr size_t kChunk = size_t{1} << 16;

// Stands in for an operator's Context where there is no pool.
struct CallingThread {
  template <class Task>
  void parallel_for(size_t count, Task task) const {
    for (size_t i = 0; i < count; ++i) task(i);
  }
};

// Calls `task(i)` for each i below `count`. Under a watch it works in waves: the threads take
// blocks until the watch is due, and the calling thread checks in before the next wave.
template <class Pool, class Task>
void for_blocks(const Pool& pool, size_t count, Task task) {
  constexpr size_t kMostThreads = 256;
  const Watch* const watch = count < 2 ? nullptr : current_watch;
  if (!watch) return pool.parallel_for(count, task);
  std::atomic<size_t> next{0};
  for (size_t taken = 0; taken < count; taken = next) {
    check_in();
    const int64_t due = watch->due;
    const Unwatched inside_the_pool;
    pool.parallel_for(std::min(count - taken, kMostThreads), [&](size_t) {
      while (next.load(std::memory_order_relaxed) < count && nanoseconds() < due)
        if (const size_t block = next++; block < count) task(block);
    });
  }
}

// Calls `task(begin, size)` on pieces of `chunk` items, whatever the number of threads.
template <class Pool, class Task>
void for_chunks(const Pool& pool, size_t count, size_t chunk, Task task) {
  for_blocks(pool, (count + chunk - 1) / chunk,
             [&](size_t i) { task(i * chunk, std::min(chunk, count - i * chunk)); });
}

}  // namespace ortcy
