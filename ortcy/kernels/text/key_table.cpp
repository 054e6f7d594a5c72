#include "text/key_table.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <stdexcept>

namespace ortcy::text {
namespace {

// How far a loop over random places looks ahead, so that its cache misses overlap.
constexpr size_t kAhead = 16;

// Keeps the first of each key. The seed changes only the time taken, so no file can aim at it.
void drop_repeats(std::vector<Key>& keys) {
  if (keys.size() >= UINT32_MAX) throw std::invalid_argument("the pool has over 2^32 items");
  const auto seed = uint64_t(std::chrono::steady_clock::now().time_since_epoch().count());
  size_t size = 2;
  while (size < keys.size() + keys.size() / 2) size *= 2;
  // Part of a key's hash, and its place in `keys` counted from 1.
  std::vector<std::pair<uint32_t, uint32_t>> slots(size);
  const auto hash = [&](Key key) {
    return folded_product(folded_product(key.low ^ seed, 0xA0761D6478BD642F) ^ key.high,
                          0x9E3779B97F4A7C15);
  };
  uint32_t kept = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + kAhead < keys.size()) __builtin_prefetch(&slots[hash(keys[i + kAhead]) & (size - 1)]);
    const Key key = keys[i];
    const uint64_t code = hash(key);
    for (size_t at = code;; ++at) {
      auto& [check, place] = slots[at & (size - 1)];
      if (place == 0) {
        keys[kept] = key;
        check = uint32_t(code >> 32), place = ++kept;
        break;
      }
      if (check == code >> 32 && keys[place - 1].low == key.low && keys[place - 1].high == key.high)
        break;
    }
  }
  keys.resize(kept);
}

}  // namespace

KeyTable::KeyTable(std::vector<Key> keys) {
  drop_repeats(keys);
  if (keys.size() > INT32_MAX) throw std::invalid_argument("the pool has over 2^31 n-grams");

  bucket_count_ = keys.size() / 3 + 1;
  place_count_ = keys.size() + keys.size() / 6 + 1;
  for (int attempt = 1;; ++attempt) {
    seed_ = folded_product(seed_ + attempt, 0xA0761D6478BD642F);
    if (choose_pilots(keys)) break;
    if (attempt == 64) throw std::invalid_argument("no hash function separates the pool's items");
  }
  entries_.resize(1 + place_count_);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + kAhead < keys.size()) {
      const uint64_t later = hash(keys[i + kAhead]);
      __builtin_prefetch(&entries_[place(later, buckets_[bucket(later)].pilot)], 1);
    }
    const Key key = keys[i];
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

  // Most pilots fail, so those are found out without a branch for each key, and without a write.
  std::vector<uint8_t> taken(1 + place_count_);
  const auto claim = [&](const uint64_t* members, uint32_t size, uint32_t pilot) {
    uint8_t clashes = 0;
    for (uint32_t i = 0; i < size; ++i) clashes |= taken[place(members[i], pilot)];
    if (clashes) return false;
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
