// A fixed set of 12-byte keys under a perfect hash, so that a look-up is one probe and no branch.
// Whether a word is known is close to a coin toss, and a mispredicted branch would cost more than
// the probe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ortcy::text {

struct Key {
  uint64_t low;
  uint32_t high;  // never all ones, which marks an empty entry
};

inline uint64_t folded_product(uint64_t a, uint64_t b) {
  const auto product = static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Gives each key an id, and keeps a 32-bit value under it. Id 0 stands for every absent key.
class KeyTable {
 public:
  // Keys may repeat. Every value starts as 0.
  explicit KeyTable(std::vector<Key> keys = {});

  uint32_t find(Key key) const { return confirm(guess(key), key); }
  // The halves of `find`. A loop of guesses, then one of confirmations, overlaps the cache misses.
  uint32_t guess(Key key) const {
    const uint64_t code = hash(key);
    const Bucket home = buckets_[bucket(code)];
    const uint32_t possible = (signature(code) & ~home.signatures) == 0;
    const uint32_t id = place(code, home.pilot) & -possible;
    __builtin_prefetch(&entries_[id]);
    return id;
  }
  uint32_t confirm(uint32_t id, Key key) const {
    const Entry& entry = entries_[id];
    const uint64_t difference = (entry.low ^ key.low) | (entry.high ^ key.high);
    return id & -static_cast<uint32_t>(difference == 0);
  }
  uint32_t value(uint32_t id) const { return entries_[id].value; }
  uint32_t& value(uint32_t id) { return entries_[id].value; }
  size_t id_limit() const { return entries_.size(); }

 private:
  struct Entry {
    uint64_t low = 0;
    uint32_t high = UINT32_MAX;
    uint32_t value = 0;
  };

  struct Bucket {
    // Mixed into the hash of the bucket's keys, and chosen so that each lands on a free entry.
    uint16_t pilot = 0;
    // Two bits for each of those keys. An absent key mostly lacks one, and so reads only entry 0.
    uint16_t signatures = 0;
  };

  static constexpr auto kTwoBits = [] {
    std::array<uint16_t, 256> bits{};
    for (int i = 0; i < 256; ++i) bits[i] = static_cast<uint16_t>(1 << i % 16 | 1 << i / 16);
    return bits;
  }();

  static uint32_t signature(uint64_t code) { return kTwoBits[code % 256]; }
  static uint32_t scale(uint64_t code, uint64_t limit) {
    return static_cast<uint32_t>((code >> 32) * limit >> 32);
  }
  uint64_t hash(Key key) const {
    return folded_product(key.low ^ seed_, key.high ^ 0x9E3779B97F4A7C15);
  }
  size_t bucket(uint64_t code) const { return scale(code, bucket_count_); }
  uint32_t place(uint64_t code, uint64_t pilot) const {
    const uint64_t moved = (code ^ pilot) * 0xCA5A826395121157;
    return 1 + scale(moved, place_count_);
  }
  bool choose_pilots(const std::vector<Key>& keys);

  uint64_t seed_ = 0, bucket_count_, place_count_;
  std::vector<Bucket> buckets_;
  std::vector<Entry> entries_;
};

}  // namespace ortcy::text
