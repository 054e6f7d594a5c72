// CatBoost's symmetric trees and counters. A row first becomes a list of bytes, its bins, and every
// test asks whether one bin is above a number. The bins are those of the rankings, then those of
// the equalities, and then those of the combinations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ortcy::rows {

struct SymmetricTrees {
  static constexpr size_t kMaxBin = 255, kMaxDepth = 16;

  struct Test {
    uint32_t bin;
    uint8_t limit;
  };
  // One bin: how many of the borders a float is above.
  struct Ranking {
    size_t operand;
    bool nan_is_above;
    std::vector<float> borders;
  };
  // One bin: whether a category has this hash.
  struct Equality {
    size_t operand;
    int64_t hash;
  };
  // `width` bins, which are looked up by a key that mixes some hashes and then some tests.
  struct Combination {
    std::vector<size_t> operands;
    std::vector<Test> tests;
    size_t width;
    std::vector<int64_t> keys;
    std::vector<uint8_t> entries;  // for each bin: that of any other key, then that of each key
  };

  std::vector<Ranking> rankings;
  std::vector<Equality> equalities;
  std::vector<Combination> combinations;
  size_t bin_count = 0;
  std::vector<uint8_t> depths;
  std::vector<Test> tests;  // tree after tree. Test i of a tree is bit i of its leaf's index
};

}  // namespace ortcy::rows
