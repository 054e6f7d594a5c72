// Numbers the values that occur in any set of one feature. A row then looks its value up once,
// however many branches test it.
#pragma once

#include <algorithm>
#include <cmath>

#include "trees/engine/splits.hpp"

namespace ortcy::trees {

template <class T>
class Categories {
 public:
  using Key = KeyOf<T>;

  // One for each source; `used()` tells which have sets.
  static std::vector<Categories> by_source(const Splits<T>& splits) {
    std::vector<Categories> all(splits.sources.size());
    for (const auto& split : splits.splits) {
      if (!split.is_set) continue;
      const std::vector<Key>& set = splits.sets[split.cut];
      Categories& categories = all[split.source];
      categories.source_ = splits.sources[split.source];
      categories.keys_.insert(categories.keys_.end(), set.begin(), set.end());
      categories.keys_.push_back(kMissing);
    }
    for (Categories& categories : all) {
      std::vector<Key>& keys = categories.keys_;
      std::sort(keys.begin(), keys.end());
      keys = std::vector<Key>(keys.begin(), std::unique(keys.begin(), keys.end()));
    }
    return all;
  }

  bool used() const { return !keys_.empty(); }
  // NaN is a category, and so is "in no set".
  size_t count() const { return keys_.size() + 1; }

  size_t of_row(const T* row) const {
    const T value = row[source_.feature];
    return of_key(to_key(source_.truncated ? std::trunc(value) : value, kMissing));
  }

  // Visits the categories that go high, in increasing order.
  template <class Visitor>
  void for_each_member(const Splits<T>& splits, const typename Splits<T>::Split& split,
                       Visitor visit) const {
    for (const Key member : splits.sets[split.cut]) visit(of_key(member));
    if (split.missing_is_high) visit(of_key(kMissing));
  }

 private:
  static constexpr Key kMissing = kHighestKey<T>;

  size_t of_key(Key key) const {
    size_t found = 0;  // the last key is the highest, so the search cannot run off the end
    for (size_t span = keys_.size(); span > 1; span -= span / 2)
      found += (keys_[found + span / 2 - 1] < key) * (span / 2);
    return keys_[found] == key ? found : keys_.size();
  }

  typename Splits<T>::Source source_{};
  std::vector<Key> keys_;
};

}  // namespace ortcy::trees
