#include "text/key_table.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace ortcy::text {

KeyTable::KeyTable(std::vector<Key> keys) {
  std::sort(keys.begin(), keys.end(),
            [](Key a, Key b) { return a.low != b.low ? a.low < b.low : a.high < b.high; });
  const auto same = [](Key a, Key b) { return a.low == b.low && a.high == b.high; };
  keys.erase(std::unique(keys.begin(), keys.end(), same), keys.end());
  if (keys.size() > INT32_MAX) throw std::invalid_argument("the pool has over 2^31 n-grams");

  bucket_count_ = keys.size() / 3 + 1;
  place_count_ = keys.size() + keys.size() / 6 + 1;
  for (int attempt = 1;; ++attempt) {
    seed_ = folded_product(seed_ + attempt, 0xA0761D6478BD642F);
    if (choose_pilots(keys)) break;
    if (attempt == 64) throw std::invalid_argument("no hash function separates the pool's items");
  }
  entries_.resize(1 + place_count_);
  for (const Key key : keys) {
    const uint64_t code = hash(key);
    Bucket& home = buckets_[bucket(code)];
    home.signatures |= signature(code);
    entries_[place(code, home.pilot)] = {key.low, key.high, 0};
  }
}

// The fullest buckets are the hardest to place, so they go first, while most entries are free.
bool KeyTable::choose_pilots(const std::vector<Key>& keys) {
  std::vector<uint32_t> begins(bucket_count_ + 1);
  for (const Key key : keys) ++begins[bucket(hash(key))];
  const uint32_t fullest = *std::max_element(begins.begin(), begins.end());
  std::partial_sum(begins.begin(), begins.end(), begins.begin());
  std::vector<uint64_t> codes(keys.size());
  for (const Key key : keys) codes[--begins[bucket(hash(key))]] = hash(key);

  std::vector<bool> taken(1 + place_count_);
  const auto claim = [&](const uint64_t* members, uint32_t size, uint32_t pilot) {
    for (uint32_t i = 0; i < size; ++i) {
      if (taken[place(members[i], pilot)]) {
        while (i--) taken[place(members[i], pilot)] = false;
        return false;
      }
      taken[place(members[i], pilot)] = true;
    }
    return true;
  };
  buckets_.assign(bucket_count_, {});
  if (fullest > 64) return false;
  for (uint32_t size = fullest; size > 0; --size) {
    for (size_t b = 0; b < bucket_count_; ++b) {
      if (begins[b + 1] - begins[b] != size) continue;
      while (!claim(&codes[begins[b]], size, buckets_[b].pilot))
        if (++buckets_[b].pilot == 0) return false;
    }
  }
  return true;
}

}  // namespace ortcy::text
