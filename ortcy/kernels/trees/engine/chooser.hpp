// Picks the fastest method for each number of rows, by timing the calls that come anyway.
//
// No estimate knows how deep the caller's rows go, or what this processor's caches hold. So the
// estimates only name the first choice and its plausible rivals. In a trial, each of those serves a
// few calls, and the fastest serves the rest. Trials recur ever more rarely, to outlive a disturbed
// timing or a change in the data. No row is scored twice.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "trees/engine/method.hpp"

namespace ortcy::trees {

template <class T, class S = T>
class Chooser {
 public:
  // Frees the methods that are plausible at no size. A row has `width` scores.
  Chooser(Methods<T, S> methods, size_t width);

  // Takes 1 to kBlockRows rows. Safe from many threads, and never waits for one.
  void score(RowSpan<T> rows, S* scores) const;

 private:
  static constexpr std::array<size_t, 18> kMostRows = {1,  2,  3,  4,  7,   8,   12,  16,  24,
                                                       32, 48, 64, 96, 128, 192, 256, 384, 512};
  static_assert(kMostRows.back() == kBlockRows);

  struct alignas(64) SizeClass {
    std::atomic<const Method<T, S>*> chosen{};
    std::atomic<int32_t> calls_to_trial{0};
    size_t most_rows = 0;
    bool contested = false;

    std::mutex trial;                         // guards the rest
    std::vector<const Method<T, S>*> rivals;  // the last winner first
    size_t rival = 0, turn = 0, fastest = 0;
    double least_nanoseconds = 0, spent_nanoseconds = 0;
    int32_t pause = 0;
  };

  void score_on_trial(SizeClass& size, RowSpan<T> rows, S* scores) const;
  static void end_trial(SizeClass& size);

  size_t width_;
  Methods<T, S> methods_;
  std::array<uint8_t, kBlockRows + 1> class_of_{};
  mutable std::array<SizeClass, kMostRows.size()> classes_;
};

}  // namespace ortcy::trees
