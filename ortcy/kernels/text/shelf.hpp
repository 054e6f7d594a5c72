// Scratch memory that belongs to one kernel, and to one thread at a time.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace ortcy::text {

// Lends scratch to tasks. Counters as wide as the vocabulary are too slow to make for each run.
template <class T>
class Shelf {
 public:
  // If `work` throws, the scratch may be dirty, and is thrown away.
  template <class Work>
  void lend(Work work) {
    std::unique_ptr<T> item = take();
    work(*item);
    const std::lock_guard<std::mutex> lock(mutex_);
    items_.push_back(std::move(item));
  }

 private:
  std::unique_ptr<T> take() {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (items_.empty()) return std::make_unique<T>();
    std::unique_ptr<T> item = std::move(items_.back());
    items_.pop_back();
    return item;
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> items_;
};

}  // namespace ortcy::text
