// Numbers the values that occur in any set of one feature. A row then looks its value up once,
// however many branches test it.
#pragma once

#include <cmath>
#include <vector>

#include "trees/engine/keys.hpp"

namespace ortcy::trees {

template <class T>
class Categories {
 public:
  using Key = KeyOf<T>;
  static constexpr uint32_t kInNoSet = 0, kMissing = 1;

  Categories(int32_t feature, bool truncated) : feature_(feature), truncated_(truncated) {
    add(kHighestKey<T>);
  }

  size_t count() const { return keys_.size(); }
  Key key(uint32_t category) const { return keys_[category]; }

  uint32_t of_row(const T* row) const {
    const T value = row[feature_];
    return slots_[find(to_key(truncated_ ? std::trunc(value) : value, kHighestKey<T>))];
  }

  // The category of `key`, which is new unless it was added before.
  uint32_t add(Key key) {
    if (kSlotsPerKey * count() > slots_.size()) grow();
    uint32_t& slot = slots_[find(key)];
    if (slot == kInNoSet) {
      slot = static_cast<uint32_t>(count());
      keys_.push_back(key);
    }
    return slot;
  }

 private:
  static constexpr size_t kSlotsPerKey = 4;

  // The slot that holds `key`, or else the free one where it belongs.
  size_t find(Key key) const {
    constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
    const uint64_t bits = uint64_t(key);
    size_t at = (bits ^ bits >> 29) * kGolden >> shift_;
    while ((slots_[at] != kInNoSet) & (keys_[slots_[at]] != key))
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void grow() {
    slots_.assign(size_t(1) << (64 - --shift_), kInNoSet);
    for (uint32_t category = kMissing; category < count(); ++category)
      slots_[find(keys_[category])] = category;
  }

  int32_t feature_;
  bool truncated_;
  int shift_ = 61;
  std::vector<Key> keys_{kLowestKey<T>};  // by category
  std::vector<uint32_t> slots_;           // a hash table of categories
};

}  // namespace ortcy::trees
