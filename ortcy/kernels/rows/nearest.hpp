// What the searches for nearest samples share: the list of the best so far, and a quick scan.
#pragma once

#include <cmath>
#include <limits>

#include "rows/screens.hpp"

namespace ortcy::rows {

// The least values so far in increasing order, equal ones by their indices, and NaN last.
template <class T>
struct NearestList {
  struct Entry {
    T value;
    uint32_t index;

    bool precedes(const Entry& other) const {
      if (value < other.value) return true;
      if (other.value != other.value) return value == value || index < other.index;
      return value == other.value && index < other.index;
    }
  };

  // An empty list for each row.
  static NearestList* carve(Carver& carver, size_t rows, size_t wanted) {
    auto* const lists = carver.take<NearestList>(rows);
    auto* const entries = carver.take<Entry>(rows * wanted);
    for (size_t i = 0; lists && i < rows; ++i) lists[i] = {entries + i * wanted, wanted, 0};
    return lists;
  }

  void offer(Entry entry) {
    if (size == wanted && !entry.precedes(entries[size - 1])) return;
    size += size < wanted;
    size_t at = size - 1;
    for (; at > 0 && entry.precedes(entries[at - 1]); --at) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
  // No value above it can still get in.
  T worst() const {
    const bool is_open = size < wanted || std::isnan(entries[size - 1].value);
    return is_open ? std::numeric_limits<T>::infinity() : entries[size - 1].value;
  }

  Entry* entries;
  size_t wanted, size;
};

// Writes the first `wanted` indices of each row's list, and then their values.
template <class T>
void write_nearest(const NearestList<T>* lists, size_t rows, size_t wanted, Columns<T> results) {
  for (size_t j = 0; j < wanted; ++j) {
    auto* const indices = reinterpret_cast<int32_t*>(results[j]);
    T* const values = results[wanted + j];
    for (size_t i = 0; i < rows; ++i)
      indices[i] = int32_t(lists[i].entries[j].index), values[i] = lists[i].entries[j].value;
  }
}

// Scans all samples for those at a small Euclidean distance. A screen's estimates only
// shortlist: the exact distances of the few that remain decide.
template <class T>
class Shortlist {
 public:
  struct Scratch {
    uint32_t* prepared;
    float *of_rows, *estimates;
    uint32_t* indices;
  };

  // `samples` must outlive it. Lists get distances if it `takes_root`, and else their squares.
  Shortlist(const T* samples, size_t count, size_t features, bool takes_root, Isa isa)
      : samples_(samples),
        count_(count),
        features_(features),
        takes_root_(takes_root),
        part_(part_size(count)),
        screen_(Screen<T>::of(samples, count, features, part_, isa)),
        loops_(SampleLoops<float>::of(isa)) {}

  static bool suits(const T* samples, size_t count, size_t features) {
    return features < 1 << 16 &&
           Expansion<T, float>::largest_square(samples, count, features) < 1e28;
  }

  Scratch carve(Carver& carver, size_t rows) const {
    return {carver.take<uint32_t>(rows * (features_ + 2)), carver.take<float>(rows),
            carver.take<float>(kRows * part_), carver.take<uint32_t>(part_ + kAtOnce)};
  }

  void find_nearest(const T* rows, size_t count, Scratch scratch, NearestList<T>* lists) const {
    scan(rows, count, scratch, [&](size_t i, size_t start, const float* estimates) {
      search(rows + i * features_, scratch.of_rows[i], start, estimates, scratch.indices, lists[i]);
    });
  }

  // Calls `visit(row, square, index)` for all samples up to a squared distance, and a few beyond.
  // Each row's indices increase.
  template <class Visitor>
  void find_within(const T* rows, size_t count, double limit, Scratch scratch,
                   Visitor visit) const {
    scan(rows, count, scratch, [&](size_t i, size_t start, const float* estimates) {
      const float of_row = scratch.of_rows[i];
      const float high = of_row < kInfinity ? screen_->limit_for_square(limit, of_row) : kInfinity;
      measure_between(rows + i * features_, start, estimates, NAN, high, scratch.indices,
                      [&](T square, uint32_t index) { visit(i, square, index); });
    });
  }

 private:
  static constexpr size_t kRows = Screen<T>::kRows, kMostInPart = 4096, kAtOnce = 8;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  static size_t part_size(size_t count) {
    const size_t parts = (count + kMostInPart - 1) / kMostInPart;
    return ((count + parts - 1) / parts + 63) / 64 * 64;
  }

  // Calls `visit(row, first sample, estimates)` for each row and each part of the samples.
  template <class Visitor>
  void scan(const T* rows, size_t count, Scratch scratch, Visitor visit) const {
    const size_t size = features_ + 2;
    for (size_t i = 0; i < count; ++i)
      scratch.of_rows[i] = screen_->prepare(rows + i * features_, scratch.prepared + i * size);
    for (size_t start = 0; start < count_; start += part_) {
      for (size_t first = 0; first < count; first += kRows) {
        const size_t group = std::min(kRows, count - first);
        screen_->estimate(start / part_, scratch.prepared + first * size, group, scratch.estimates);
        for (size_t i = 0; i < group; ++i) visit(first + i, start, scratch.estimates + i * part_);
      }
    }
  }

  float limit_of(const NearestList<T>& list, float of_row) const {
    const double worst = list.worst();
    return screen_->limit_for_square(takes_root_ ? worst * worst : worst, of_row);
  }

  void search(const T* row, float of_row, size_t start, const float* estimates, uint32_t* indices,
              NearestList<T>& list) const {
    const bool is_ordinary = of_row < kInfinity;
    float low = NAN, high = is_ordinary ? limit_of(list, of_row) : kInfinity;
    if (is_ordinary && start == 0 && list.wanted <= SampleLoops<float>::kMostBounded)
      high = screen_->limit_for_estimate(loops_.bound(estimates, part_, list.wanted), of_row);
    for (;;) {
      measure_between(row, start, estimates, low, high, indices, [&](T exact, uint32_t index) {
        list.offer({takes_root_ ? std::sqrt(exact) : exact, index});
      });
      low = high, high = limit_of(list, of_row);
      if (!(high > low)) return;
    }
  }

  // Calls `visit(exact square, index)` for the samples whose estimates lie between two limits.
  template <class Visitor>
  void measure_between(const T* row, size_t start, const float* estimates, float low, float high,
                       uint32_t* indices, Visitor visit) const {
    size_t count = loops_.between(estimates, part_, low, high, indices);
    while (count && start + indices[count - 1] >= count_) --count;
    std::fill_n(indices + count, kAtOnce, 0);
    // Several sums advance together, for each term waits for the one before.
    for (size_t first = 0; first < count; first += kAtOnce) {
      const T* samples[kAtOnce];
      T sums[kAtOnce] = {};
      for (size_t j = 0; j < kAtOnce; ++j)
        samples[j] = samples_ + (start + indices[first + j]) * features_;
      for (size_t k = 0; k < features_; ++k)
        for (size_t j = 0; j < kAtOnce; ++j)
          sums[j] += (row[k] - samples[j][k]) * (row[k] - samples[j][k]);
      for (size_t j = 0; j < kAtOnce && first + j < count; ++j)
        visit(sums[j], uint32_t(start + indices[first + j]));
    }
  }

  const T* samples_;
  size_t count_, features_;
  bool takes_root_;
  size_t part_;  // the samples of one product
  std::unique_ptr<Screen<T>> screen_;
  SampleLoops<float> loops_;
};

}  // namespace ortcy::rows
