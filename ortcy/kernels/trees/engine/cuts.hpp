// Ranks the cuts of a feature, of which a boosted forest has few distinct ones among many.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ortcy::trees {

template <class Key>
void sort_unique(std::vector<Key>& keys) {
  // A small cache of recent keys drops most repeats, which the sort would be slow on.
  constexpr int kCacheBits = 10;
  if (keys.size() > 64) {
    std::vector<Key> recent(size_t(1) << kCacheBits, keys[0]);
    size_t kept = 1;
    for (const Key key : keys) {
      Key& slot = recent[uint64_t(key) * 0x9E3779B97F4A7C15 >> (64 - kCacheBits)];
      if (slot != key) keys[kept++] = slot = key;
    }
    keys.resize(kept);
  }
  std::sort(keys.begin(), keys.end());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
}

// The place of `key`, which `sorted` holds. Unlike std::lower_bound, it has no branch to
// mispredict.
template <class Key>
size_t count_below(const std::vector<Key>& sorted, Key key) {
  size_t count = 0;
  for (size_t span = sorted.size(); span > 1; span -= span / 2)
    count += (sorted[count + span / 2 - 1] < key) * (span / 2);
  return count;
}

}  // namespace ortcy::trees
