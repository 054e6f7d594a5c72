#include "common/vector_math.inl"

struct SymmetricLoops {
  static constexpr size_t kTogether = 4;  // vectors, which hold as many floats as one holds bytes

  // A bin is stored less 128, for x86 compares only signed bytes.
  static ORTCY_INLINE int8_t stored(int32_t bin) { return int8_t(bin - 128); }

  static void rank(const float* values, size_t count, const SymmetricTrees::Ranking& ranking,
                   int8_t* __restrict bins) {
    const int32_t of_nan = ranking.nan_is_above ? int32_t(ranking.borders.size()) : 0;
    size_t i = 0;
    for (; i + kTogether * kLanes<float> <= count; i += kTogether * kLanes<float>) {
      Vector<float> x[kTogether];
      Vector<int32_t> ranks[kTogether];
      for (size_t k = 0; k < kTogether; ++k) {
        x[k] = load(values + i + k * kLanes<float>);
        ranks[k] = (x[k] != x[k]) & of_nan;
      }
      for (const float border : ranking.borders)
        for (size_t k = 0; k < kTogether; ++k) ranks[k] -= x[k] > border;
      int32_t wide[kTogether * kLanes<float>];
      std::memcpy(wide, ranks, sizeof wide);
      for (size_t k = 0; k < kTogether * kLanes<float>; ++k) bins[i + k] = stored(wide[k]);
    }
    for (; i < count; ++i) {
      const float value = values[i];
      int32_t rank = value == value ? 0 : of_nan;
      for (const float border : ranking.borders) rank += value > border;
      bins[i] = stored(rank);
    }
  }

  static void compare(const int64_t* hashes, size_t count, int64_t hash, int8_t* __restrict bins) {
    for (size_t i = 0; i < count; ++i) bins[i] = stored(hashes[i] == hash);
  }

  // Makes bit k of each row's byte the outcome of test k. It writes whole vectors.
  template <size_t kVectors>
  static ORTCY_INLINE void decide_some(const int8_t* bins, const BinTest* tests, size_t depth,
                                       uint8_t* bits) {
    Vector<uint8_t> sums[kVectors] = {};
    for (size_t k = depth; k--;) {
      const Vector<int8_t> limit = Vector<int8_t>{} + tests[k].limit;
      const int8_t* const column = bins + tests[k].offset;
      for (size_t v = 0; v < kVectors; ++v)
        sums[v] += sums[v] - Vector<uint8_t>(load(column + v * kLanes<int8_t>) > limit);
    }
    for (size_t v = 0; v < kVectors; ++v) store(bits + v * kLanes<int8_t>, sums[v]);
  }

  static ORTCY_INLINE void decide(const int8_t* bins, size_t count, const BinTest* tests,
                                  size_t depth, uint8_t* bits) {
    size_t i = 0;
    for (; i + 3 * kLanes<int8_t> < count; i += 4 * kLanes<int8_t>)
      decide_some<4>(bins + i, tests, depth, bits + i);
    for (; i < count; i += kLanes<int8_t>) decide_some<1>(bins + i, tests, depth, bits + i);
  }

  // The index into a dense table counts through the codes, and then through the tests' outcomes.
  template <class Index>
  static ORTCY_INLINE void add_digits(const Combination& combination, const Index* codes,
                                      size_t count, Index* __restrict indices) {
    for (const auto [code, weight] : combination.digits)
      for (size_t i = 0; i < count; ++i)
        indices[i] = Index(indices[i] + codes[code * kTile + i] * Index(weight));
  }

  template <class Index>
  static ORTCY_INLINE void look_up(const Combination& combination, const Index* indices,
                                   size_t count, int8_t* __restrict bins) {
    for (size_t j = 0; j < combination.width; ++j, bins += kTile) {
      const int8_t* const entries = &combination.entries[j * combination.size];
      if (count == 1) {
        *bins = entries[*indices];
        continue;
      }
#if ORTCY_VECTOR_BYTES >= 32
      if constexpr (sizeof(Index) == 1) {
        for (size_t i = 0; i < count; i += 128)
          shuffle(entries, combination.size, indices + i, bins + i);
        continue;
      }
#endif
#pragma GCC unroll 8
      for (size_t i = 0; i < count; ++i) bins[i] = entries[indices[i]];
    }
  }

#if ORTCY_VECTOR_BYTES >= 32
  // Looks up 128 rows, sixteen entries at a time. A shuffle gives 0 where an index's top bit is
  // set.
  static ORTCY_INLINE void shuffle(const int8_t* entries, size_t size, const uint8_t* indices,
                                   int8_t* bins) {
    __m256i rest[4], results[4] = {};
    for (size_t v = 0; v < 4; ++v) std::memcpy(&rest[v], indices + 32 * v, 32);
    for (size_t first = 0; first < size; first += 16) {
      const __m256i table = _mm256_broadcastsi128_si256(
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(entries + first)));
      for (size_t v = 0; v < 4; ++v) {
        results[v] |= _mm256_shuffle_epi8(table, _mm256_adds_epu8(rest[v], _mm256_set1_epi8(0x70)));
        rest[v] = _mm256_sub_epi8(rest[v], _mm256_set1_epi8(16));
      }
    }
    for (size_t v = 0; v < 4; ++v) std::memcpy(bins + 32 * v, &results[v], 32);
  }
#endif

  static ORTCY_INLINE void search(const Combination& combination, Columns<int64_t> hashes,
                                  const int8_t* bins, size_t count, int32_t* indices) {
    int64_t keys[kTile];
    std::fill_n(keys, count, 0);
    for (const size_t operand : combination.operands) {
      const int64_t* const column = hashes[operand];
      for (size_t i = 0; i < count; ++i)
        keys[i] = int64_t(mixed(uint64_t(keys[i]), uint64_t(column[i])));
    }
    for (const auto [offset, limit] : combination.tests)
      for (size_t i = 0; i < count; ++i)
        keys[i] = int64_t(mixed(uint64_t(keys[i]), bins[offset + i] > limit));
    combination.codes->encode(keys, count, indices);
  }

  // Writes the bins of all combinations from `next` on. `bytes` has the codes' low bytes.
  static void combine(const std::vector<Combination>& combinations, Columns<int64_t> hashes,
                      const int32_t* codes, const uint8_t* bytes, const int8_t* bins, size_t count,
                      int8_t* next) {
    alignas(64) uint8_t narrow[kTile] = {};
    alignas(64) int32_t wide[kTile];
    for (const Combination& combination : combinations) {
      if (combination.codes) {
        search(combination, hashes, bins, count, wide);
        look_up(combination, wide, count, next);
      } else {
        decide(bins, count, combination.tests.data(), combination.tests.size(), narrow);
        if (combination.size <= 256) {
          add_digits(combination, bytes, count, narrow);
          look_up(combination, narrow, count, next);
        } else {
          for (size_t i = 0; i < count; ++i) wide[i] = narrow[i];
          add_digits(combination, codes, count, wide);
          look_up(combination, wide, count, next);
        }
      }
      next += combination.width * kTile;
    }
  }

  // Adds `kTrees` trees of one output and at most 8 levels, in their order.
  template <size_t kTrees>
  static ORTCY_INLINE void add_small(const Tree* trees, const int8_t* bins, size_t count,
                                     double* __restrict sums) {
    alignas(64) uint8_t indices[kTrees][kTile];
    const double* leaves[kTrees];
    for (size_t t = 0; t < kTrees; ++t) {
      decide(bins, count, trees[t].tests, trees[t].depth, indices[t]);
      leaves[t] = trees[t].leaves;
    }
    typedef double Pair __attribute__((vector_size(16)));
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
      Pair pairs[4];
      for (size_t k = 0; k < 4; ++k) std::memcpy(&pairs[k], sums + i + 2 * k, sizeof(Pair));
#pragma GCC unroll 8
      for (size_t t = 0; t < kTrees; ++t) {
#pragma GCC unroll 4
        for (size_t k = 0; k < 4; ++k) {
          uint16_t two;  // one load for both indices
          std::memcpy(&two, &indices[t][i + 2 * k], sizeof two);
          pairs[k] += Pair{leaves[t][two & 255], leaves[t][two >> 8]};
        }
      }
      for (size_t k = 0; k < 4; ++k) std::memcpy(sums + i + 2 * k, &pairs[k], sizeof(Pair));
      asm("");  // wider vectors would only add the work of filling them
    }
    for (; i < count; ++i)
      for (size_t t = 0; t < kTrees; ++t) sums[i] += leaves[t][indices[t][i]];
  }

  static ORTCY_INLINE void add_any(const Tree& tree, size_t outputs, const int8_t* bins,
                                   size_t count, double* __restrict sums) {
    alignas(64) uint8_t low[kTile], high[kTile];
    const size_t low_depth = std::min<size_t>(tree.depth, 8);
    decide(bins, count, tree.tests, low_depth, low);
    decide(bins, count, tree.tests + low_depth, tree.depth - low_depth, high);
    const double* const leaves = tree.leaves;
    if (outputs == 1) {
      for (size_t i = 0; i < count; ++i) sums[i] += leaves[high[i] << 8 | low[i]];
      return;
    }
    for (size_t i = 0; i < count; ++i) {
      const double* const leaf = leaves + size_t(high[i] << 8 | low[i]) * outputs;
      for (size_t j = 0; j < outputs; ++j) sums[i * outputs + j] += leaf[j];
    }
  }

  // The first `small` trees have one output and at most 8 levels.
  static void add_trees(const std::vector<Tree>& trees, size_t small, size_t outputs,
                        const int8_t* bins, size_t count, double* sums) {
    constexpr size_t kGroup = 8;
    size_t t = 0;
    for (; t + kGroup <= small; t += kGroup) add_small<kGroup>(&trees[t], bins, count, sums);
    for (; t < trees.size(); ++t) add_any(trees[t], outputs, bins, count, sums);
  }
};
