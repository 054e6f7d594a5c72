// Runs the program that plane_program.hpp describes. Compiled once for each instruction set.
#include "trees/engine/lookup.inl"

using Plane = Vector<uint64_t>;
constexpr size_t kPlaneRows = 8 * kVectorBytes;

// The layout of a plane. A slice is kVectorBytes consecutive rows, and slice s takes bit s of every
// byte. Within a slice, the same byte of every lane makes a vector of consecutive rows. With 16
// bytes in lanes of 4:
//
//   byte  0 1 2  3 | 4 5 6  7 | 8 9 10 11 | 12 13 14 15
//   row   0 4 8 12 | 1 5 9 13 | 2 6 10 14 |  3  7 11 15

// Swaps the upper `Distance` bits of each group in `low` with the lower ones in `high`.
template <int Distance, uint8_t LowerBits>
ORTCY_INLINE void exchange_bits(Plane& low, Plane& high) {
  constexpr uint64_t mask = LowerBits * 0x0101010101010101u;
  const Plane lower = (low & mask) | ((high << Distance) & ~mask);
  high = ((low >> Distance) & mask) | (high & ~mask);
  low = lower;
}

// Turns eight planes of index bits into eight slices of index bytes, and back.
ORTCY_INLINE void transpose_bits(const Plane* bits, Plane* slices) {
  Plane p[8] = {bits[0], bits[1], bits[2], bits[3], bits[4], bits[5], bits[6], bits[7]};
  for (int i = 0; i < 4; ++i) exchange_bits<4, 0x0F>(p[i], p[i + 4]);
  for (int i = 0; i < 4; ++i) exchange_bits<2, 0x33>(p[i + (i & 2)], p[i + (i & 2) + 2]);
  for (int i = 0; i < 4; ++i) exchange_bits<1, 0x55>(p[2 * i], p[2 * i + 1]);
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) slices[i] = p[i];
}

// From the planes of a number's bits, makes the planes "above i" for all 2^count values of i.
ORTCY_INLINE void compare_with_all(const Plane* bits, size_t count, Plane* above) {
  above[0] = Plane{};
  for (size_t k = 0, half = 1; k < count; ++k, half *= 2) {
    const Plane bit = bits[k];
    for (size_t i = 0; i < half; ++i) {
      above[half + i] = above[i] & bit;
      above[i] |= bit;
    }
  }
}

// So many neighbouring features are read with one load.
template <class T>
constexpr size_t kRun = 16 / sizeof(T);

// Within each 16 bytes, the lower or the upper halves of `a` and `b`, lane about.
template <bool Upper, class T, size_t... Lane>
ORTCY_INLINE Vector<T> interleave(Vector<T> a, Vector<T> b, std::index_sequence<Lane...>) {
  constexpr size_t kHalf = Upper * kRun<T> / 2;
  return __builtin_shufflevector(
      a, b, (Lane % 2 * kLanes<T> + Lane - Lane % kRun<T> + kHalf + Lane % kRun<T> / 2)...);
}

// Makes a vector, `stride` apart, of each feature of a run.
template <class T>
ORTCY_INLINE void read_run(const T* const* rows, size_t feature, Vector<T>* out, size_t stride) {
  constexpr size_t kCount = kRun<T>;
  constexpr std::make_index_sequence<kLanes<T>> lanes;
  Vector<T> lines[kCount];
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount; ++i) lines[i] = load_pieces(rows + i, kCount, feature);
#pragma GCC unroll 2
  for (size_t round = 1; round < kCount; round *= 2) {
    Vector<T> mixed[kCount];
#pragma GCC unroll 2
    for (size_t i = 0; i < kCount / 2; ++i) {
      mixed[2 * i] = interleave<false, T>(lines[i], lines[i + kCount / 2], lanes);
      mixed[2 * i + 1] = interleave<true, T>(lines[i], lines[i + kCount / 2], lanes);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kCount; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount; ++i) out[i * stride] = lines[i];
}

// Scores up to kPlaneRows rows.
template <class T, class S>
class Block {
 public:
  using Key = KeyOf<T>;
  using Stage = PlaneStage<T>;

  // Puts the tables in the order that this instruction set reads. Returns the weights that take
  // the place of the payloads, if any do.
  static std::vector<S> arrange(Stage& stage, const Leaves<T, S>& leaves) {
    if (!keeps_sums(leaves)) {
      arrange_tables(stage, stage.payloads.data());
      return {};
    }
    std::vector<S> weights = leaves.take_weights(stage.payloads);
    if constexpr (!kAddsDoubles)
      arrange_tables(stage, weights.data());
    else if (kMostMixedBits > 0 && leaves.scalar())
      add_bytewise_copies(stage, weights);
    return weights;
  }

  static void score(const std::vector<Stage>& stages, const std::vector<S>* weights,
                    const Leaves<T, S>& leaves, RowSpan<T> rows, S* scores) {
    size_t plane_count = 0;
    for (const Stage& stage : stages) plane_count = std::max(plane_count, stage.plane_count);
    const size_t sum_count = keeps_sums(leaves) ? leaves.target_count() * kSumVectors : 0;
    void* scratch =
        thread_scratch<Outline<T>, char>(sizeof(Memory) + (sum_count + plane_count) * kVectorBytes);
    Block block(leaves, rows, scores, static_cast<Memory*>(scratch), sum_count);
    for (const Stage& stage : stages) {
      block.fill_planes(stage);
      const S* const table = weights++->data();
      stage.keeps_digits ? block.add_trees<true>(stage, table)
                         : block.add_trees<false>(stage, table);
    }
    if (keeps_sums(leaves)) block.write_sums();
  }

 private:
  static constexpr bool kAddsDoubles = std::is_same_v<S, double>;
  static constexpr size_t kVectors = kPlaneRows / kLanes<Key>;
  static constexpr size_t kSumVectors = kPlaneRows / kLanes<S>;
  static constexpr size_t kVectorsPerSlice = sizeof(Key);
  static constexpr size_t kTileColumns = 64 / sizeof(T);  // a cache line of each row

  static constexpr size_t kPlaceBytes = kVectorBytes / Stage::kPlaceScale;
  // Up to this size, the planes in use are mostly in the first-level cache.
  static constexpr size_t kMostCachedBytes = 64 << 10;

  struct Memory {
    Vector<T> tile[kTileColumns][kVectors + 1];  // padded, to spread the columns over the cache
    Vector<Key> keys[kVectors];
    Vector<Key> indices[kVectors];
    Plane reach[Stage::kMaxLeaves + 8];
  };

  Block(const Leaves<T, S>& leaves, RowSpan<T> rows, S* scores, Memory* memory, size_t sum_count)
      : leaves_(leaves),
        rows_(rows),
        scores_(scores),
        slices_((rows.count - 1) / kVectorBytes + 1),
        vectors_(slices_ * kVectorsPerSlice),
        memory_(*memory),
        sums_(reinterpret_cast<Vector<S>*>(memory + 1)),
        planes_(reinterpret_cast<Plane*>(sums_ + sum_count)) {
    std::memset(sums_, 0, sum_count * kVectorBytes);
    if (!keeps_sums(leaves)) leaves.reset(scores, rows.count);
  }

  // Whether the block adds the weights itself. Otherwise it hands the payloads to `leaves`.
  static bool keeps_sums(const Leaves<T, S>& leaves) {
    return leaves.scalar() || (kAddsDoubles && leaves.paired());
  }

  template <class Entry>
  static void arrange_tables(const Stage& stage, Entry* table) {
    for (const auto tree : stage.trees) {
      const size_t size = Stage::table_size(tree.index_bits);
      if (tree.index_bits <= kMostBytewiseBits<Entry>) arrange_bytewise(table, size);
      table += size;
    }
  }

  // Follows each small table with a copy for `lookup_bytewise`.
  static void add_bytewise_copies(const Stage& stage, std::vector<S>& weights) {
    const std::vector<S> plain = std::exchange(weights, {});
    const S* table = plain.data();
    for (const auto tree : stage.trees) {
      const size_t size = Stage::table_size(tree.index_bits);
      weights.insert(weights.end(), table, table + size);
      if (tree.index_bits <= kMostMixedBits)
        arrange_bytewise(&*weights.insert(weights.end(), table, table + size), size);
      table += size;
    }
    weights.shrink_to_fit();
  }

  template <bool Digits>
  static ORTCY_INLINE Plane passing(const Plane* planes, const typename Stage::Test& test) {
    if constexpr (!Digits) return planes[test.low];
    const Plane* const high = planes + test.high;
    return high[1] | (high[0] & planes[test.low]);
  }

  void fill_planes(const Stage& stage) {
    planes_[0] = ~Plane{}, planes_[1] = Plane{};
    for (size_t first = 0; first < stage.columns.size(); first += kTileColumns) {
      const size_t count = std::min(kTileColumns, stage.columns.size() - first);
      const size_t last_of_next = std::min(first + 2 * kTileColumns, stage.columns.size()) - 1;
      fill_tile(&stage.columns[first], count, stage.columns[last_of_next].source.feature);
      for (size_t i = 0; i < count; ++i) {
        const auto& column = stage.columns[first + i];
        rank(column, &stage.search[column.first_cut], reinterpret_cast<T*>(memory_.tile[i]));
        Plane* const own = planes_ + column.first_plane;
        mark_digits(column, stage.keeps_digits ? own : memory_.reach);
        if (!stage.keeps_digits) mark_cuts(column, memory_.reach, own);
        if (column.missing) repeat_without_missing(column, own + column.low_planes());
      }
    }
  }

  template <bool Digits>
  void combine_planes(const Stage& stage) {
    Plane* combined = planes_ + stage.plane_count - stage.term_counts.size();
    const auto* term = stage.terms.data();
    const Plane* const planes = planes_;
    for (const uint32_t count : stage.term_counts) {
      Plane plane{};
      for (const auto* end = term + count; term != end; ++term)
        plane ^= passing<Digits>(planes, *term);
      *combined++ = plane;
    }
  }

  // Copies `count` features of the rows into `tile`, each into a line of its own. Lanes past the
  // last row repeat it.
  __attribute__((noinline)) void fill_tile(const typename Stage::Column* columns, size_t count,
                                           size_t next_feature) {
    Memory& memory = memory_;
    uint32_t runs = 0;  // bit i: the columns from i on read neighbouring features
    for (size_t i = 0, length = 0; i < count; ++i) {
      length = i && columns[i].source.feature == columns[i - 1].source.feature + 1 ? length + 1 : 1;
      if (length >= kRun<T>) runs |= 1u << (i + 1 - kRun<T>);
    }
    for (size_t v = 0, vectors = vectors_; v < vectors; ++v) {
      const T* rows[kLanes<T>];
      for (size_t lane = 0; lane < kLanes<T>; ++lane)
        rows[lane] = rows_[std::min(v * kLanes<T> + lane, rows_.count - 1)];
      // The processor does not foresee the next tile of rows that lie far apart.
      for (size_t lane = 0; count == kTileColumns && lane < kLanes<T>; ++lane)
        __builtin_prefetch(rows[lane] + next_feature, 0, 2);
      for (size_t i = 0; i < count;) {
        const size_t feature = columns[i].source.feature;
        if (runs >> i & 1) {
          read_run(rows, feature, &memory.tile[i][v], kVectors + 1);
          i += kRun<T>;
        } else {
          memory.tile[i++][v] = read_feature(rows, feature, std::make_index_sequence<kLanes<T>>());
        }
      }
    }
  }

  template <size_t... Lane>
  static ORTCY_INLINE Vector<T> read_feature(const T* const* rows, size_t feature,
                                             std::index_sequence<Lane...>) {
    return Vector<T>{rows[Lane][feature]...};
  }

  // One level of a binary search, for all rows: the rank gains one more bit.
  struct SearchLevel {
    const Key* __restrict cuts;
    Memory& memory;
    size_t vectors;

    template <int Bits>
    ORTCY_INLINE void run() const {
      for (size_t v = 0; v < vectors; ++v) {
        Vector<Key>& rank = memory.indices[v];
        rank += rank - (memory.keys[v] > lookup<Bits>(cuts, rank));
      }
    }
  };

  // The levels whose cuts fit in registers are searched in one pass.
  static constexpr uint32_t kTopLevels = std::clamp(kRegisterBits<Key> + 1, 1, 7);

  template <uint32_t Levels, uint32_t Level = 0>
  static ORTCY_INLINE Vector<Key> search_top(const Key* search, Vector<Key> keys,
                                             Vector<Key> rank) {
    if constexpr (Level == 0) {
      rank = -(keys > search[1]);
    } else {
      rank += rank - (keys > lookup_in_registers<Level>(search + (1 << Level), rank));
    }
    if constexpr (Level + 1 < Levels) return search_top<Levels, Level + 1>(search, keys, rank);
    return rank;
  }

  template <uint32_t Levels = 1>
  ORTCY_INLINE void rank_top(uint32_t levels, const Key* __restrict search) {
    if constexpr (Levels < kTopLevels)
      if (levels > Levels) return rank_top<Levels + 1>(levels, search);
    Memory& memory = memory_;
    for (size_t v = 0, vectors = vectors_; v < vectors; v += 2) {
      const Vector<Key> one = search_top<Levels>(search, memory.keys[v], Vector<Key>{});
      memory.indices[v + 1] = search_top<Levels>(search, memory.keys[v + 1], Vector<Key>{});
      memory.indices[v] = one;
    }
  }

  // Counts the cuts below each value, into `indices`.
  __attribute__((noinline)) void rank(const typename Stage::Column& column, const Key* search,
                                      T* values) {
    const size_t vectors = vectors_, count = vectors * kLanes<T>;
    if (column.source.truncated)
      for (size_t i = 0; i < count; ++i) values[i] = std::trunc(values[i]);
    Key* __restrict keys = reinterpret_cast<Key*>(memory_.keys);
    const Key missing_key = column.source.key_of_missing(true);
    for (size_t i = 0; i < count; ++i) keys[i] = to_key(values[i], missing_key);
    rank_top(column.levels, search);
    for (uint32_t level = kTopLevels; level < column.levels; ++level)
      with_lookup_bits<Key, kTopLevels>(
          level, SearchLevel{search + (size_t(1) << level), memory_, vectors});
  }

  // Turns the ranks in `indices` into the planes of their two digits.
  __attribute__((noinline)) void mark_digits(const typename Stage::Column& column, Plane* digits) {
    using Unsigned = Vector<std::make_unsigned_t<Key>>;
    Plane bits[16];
    for (size_t shift = 0; shift < column.levels; shift += 8) {
      Plane bytes[8] = {};
      for (size_t slice = 0; slice < slices_; ++slice) {
        const Vector<Key>* ranks = memory_.indices + slice * kVectorsPerSlice;
        Unsigned packed{};
#pragma GCC unroll 8
        for (size_t byte = 0; byte < kVectorsPerSlice; ++byte)
          packed |= (Unsigned(ranks[byte]) >> shift & 255) << 8 * byte;
        bytes[slice] = Plane(packed);
      }
      transpose_bits(bytes, bits + shift);
    }
    Plane* const high = digits + column.low_planes();
    compare_with_all(bits, column.low_bits(), digits);
    high[0] = ~Plane{};
    compare_with_all(bits + column.low_bits(), column.levels - column.low_bits(), high + 1);
  }

  void repeat_without_missing(const typename Stage::Column& column, Plane* high) const {
    const Plane present = ~passing<true>(planes_, *column.missing);
    for (size_t i = 0, count = column.high_planes(); i < count; ++i)
      high[count + i] = high[i] & present;
  }

  static void mark_cuts(const typename Stage::Column& column, const Plane* digits, Plane* above) {
    const size_t lows = column.low_planes(), count = column.cut_count;
    const Plane* high = digits + lows;
    for (size_t first = 0; first < count; first += lows, ++high) {
      const Plane reached = high[0], passed = high[1];
      for (size_t i = 0, end = std::min(lows, count - first); i < end; ++i)
        above[first + i] = passed | (reached & digits[i]);
    }
  }

  // Steps 2 and 3 for one tree. `bits` must come in as zeros.
  template <bool Digits>
  ORTCY_INLINE void find_gray_code(const typename Stage::Branch* branch, size_t count,
                                   bool prefetches, Plane* bits) const {
    Plane* const reach = memory_.reach;
    const Plane* const planes = planes_;
    char* const places = reinterpret_cast<char*>(reach);
    reach[0] = ~Plane{};
#pragma GCC unroll 8
    for (size_t i = 1; i <= 8; ++i) reach[count + i] = Plane{};
#pragma GCC unroll 2
    for (const auto* end = branch + count; branch != end; ++branch) {
      // Too many operations wait for a plane for the processor to look that far ahead itself.
      if (prefetches) __builtin_prefetch(planes + branch[Stage::kBranchesAhead].test.low);
      // Loads limit this loop, so one fetches four fields.
      uint64_t fields;
      std::memcpy(&fields, branch, sizeof fields);
      const uint16_t first = fields, middle = fields >> 16, last = fields >> 32, low = fields >> 48;
      *reinterpret_cast<Plane*>(places + middle * kPlaceBytes) =
          *reinterpret_cast<Plane*>(places + last * kPlaceBytes) |
          (*reinterpret_cast<Plane*>(places + first * kPlaceBytes) &
           passing<Digits>(planes, {low, branch->test.high}));
    }
    Plane bit0{}, bit1{}, bit2{};
    for (size_t m = 0; m < count; m += 8) {
      bit0 ^= reach[m + 1] ^ reach[m + 3] ^ reach[m + 5] ^ reach[m + 7];
      bit1 ^= reach[m + 2] ^ reach[m + 6];
      bit2 ^= reach[m + 4];
      bits[__builtin_ctzll(m + 8)] ^= reach[m + 8];
    }
    bits[0] = bit0, bits[1] = bit1, bits[2] = bit2;
  }

  template <bool Digits, size_t Levels>
  static ORTCY_INLINE void split_twig(const Plane* planes, const typename Stage::Test* tests,
                                      Plane rows, Plane* bits) {
    const Plane test = passing<Digits>(planes, *tests), high = rows & test;
    bits[Levels - 1] |= high;
    if constexpr (Levels > 1) {
      split_twig<Digits, Levels - 1>(planes, tests + 1, rows ^ high, bits);
      split_twig<Digits, Levels - 1>(planes, tests + (1 << (Levels - 1)), high, bits);
    }
  }

  // The same for a full tree. It moves `fork` and `twig` on to the next one.
  template <bool Digits>
  ORTCY_INLINE void find_path(typename Stage::Tree tree, const typename Stage::Fork*& fork,
                              const typename Stage::Twig*& twig, Plane* bits) const {
    const Plane* const planes = planes_;
    char* const places = reinterpret_cast<char*>(memory_.reach);
    memory_.reach[1] = ~Plane{};
    for (const auto* end = fork + tree.branch_count; fork != end; ++fork) {
      const size_t place = fork->place, bit = fork->bit;
      const Plane rows = *reinterpret_cast<Plane*>(places + place * kPlaceBytes);
      const Plane high = rows & passing<Digits>(planes, fork->test);
      Plane* const children = reinterpret_cast<Plane*>(places + 2 * place * kPlaceBytes);
      children[0] = rows ^ high, children[1] = high;
      bits[bit] |= high;
    }
    Plane lowest[Stage::kTwigDepth] = {};
    for (const auto* end = twig + tree.twig_count; twig != end; ++twig)
      split_twig<Digits, Stage::kTwigDepth>(
          planes, twig->tests, *reinterpret_cast<Plane*>(places + twig->place * kPlaceBytes),
          lowest);
    for (size_t i = 0; i < Stage::kTwigDepth; ++i) bits[i] = lowest[i];
  }

  // Looks up each row's payload, and adds it to `out` or else stores it there.
  template <bool Add>
  struct FindPayloads {
    const Key* __restrict table;
    const Plane* index_bytes;  // eight slices of low bytes, then eight of high ones
    size_t slices;
    Vector<T>* __restrict out;

    ORTCY_INLINE void run(uint32_t bits) const {
      if constexpr (kMostBytewiseBits<Key> > 0) {
        if (bits <= kMostBytewiseBits<Key>)
          return bits <= 4 ? run_bytewise<1>() : bits == 5 ? run_bytewise<2>() : run_bytewise<4>();
      }
      with_lookup_bits<Key, std::max(kPermuteBits<Key>, kMostBytewiseBits<Key> + 1)>(bits, *this);
    }

    template <size_t Windows>
    ORTCY_INLINE void run_bytewise() const {
      for (size_t slice = 0; slice < slices; ++slice) {
        Vector<Key> found[kVectorsPerSlice];
        lookup_bytewise<Windows>(table, Bytes(index_bytes[slice]), found);
        for (size_t byte = 0; byte < kVectorsPerSlice; ++byte) {
          Vector<T>& result = out[slice * kVectorsPerSlice + byte];
          result = Add ? result + Vector<T>(found[byte]) : Vector<T>(found[byte]);
        }
      }
    }

    template <int Bits>
    ORTCY_INLINE void run() const {
      for (size_t slice = 0; slice < slices; ++slice) {
        const Vector<Key>* index = reinterpret_cast<const Vector<Key>*>(index_bytes + slice);
#pragma GCC unroll 4
        for (size_t byte = 0; byte < kVectorsPerSlice; ++byte) {
          Vector<T> found;
          if constexpr (Bits > 8) {
            const Vector<Key> both = ((index[0] >> 8 * byte) & 255) | ((index[8] >> 8 * byte) & 255)
                                                                          << 8;
            found = Vector<T>(lookup<Bits>(table, both));
          } else {
            found = Vector<T>(lookup<Bits>(table, *index, byte));
          }
          Vector<T>& result = out[slice * kVectorsPerSlice + byte];
          result = Add ? result + found : found;
        }
      }
    }
  };

  // Adds each row's double. These sums are in the order of the bytes of a slice, not of its rows.
  struct AddDoubles {
    const double* __restrict table;
    const Plane* index_bytes;
    size_t slices;
    Vector<double>* __restrict sums;

    template <int Bits>
    ORTCY_INLINE void run() const {
      for (size_t slice = 0; slice < slices; ++slice) add_slice<Bits>(slice);
    }

    template <size_t Windows>
    ORTCY_INLINE void run_mixed() const {
      for (size_t slice = 1; slice < slices; slice += 2) {
        Vector<int64_t> found[sizeof(double)];
        lookup_bytewise<Windows>(reinterpret_cast<const int64_t*>(table + 16 * Windows),
                                 Bytes(index_bytes[slice]), found);
#pragma GCC unroll 8
        for (size_t i = 0; i < sizeof(double); ++i)
          sums[slice * sizeof(double) + i] += Vector<double>(found[i]);
        add_slice<8>(slice - 1);
      }
      if (slices % 2) add_slice<8>(slices - 1);
    }

    template <int Bits>
    ORTCY_INLINE void add_slice(size_t slice) const {
      const auto* low = reinterpret_cast<const uint8_t*>(index_bytes + slice);
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof(double); ++i, low += kLanes<double>)
        sums[slice * sizeof(double) + i] += lookup_doubles<Bits>(
            table, low, low + 8 * kVectorBytes, std::make_index_sequence<kLanes<double>>());
    }
  };

  // The same for a table with two doubles a leaf, whose sums lie side by side as well.
  template <bool HasHighBytes>
  ORTCY_INLINE void add_pairs(const S* __restrict table, const Plane* index_bytes) const {
    constexpr size_t kRows = 4, kRowsPerVector = kLanes<S> / 2;
    const auto* bytes = reinterpret_cast<const uint8_t*>(index_bytes);
    Vector<S>* __restrict sums = sums_;
#pragma GCC unroll 2
    for (const auto* end = bytes + slices_ * kVectorBytes; bytes != end; bytes += kRows) {
      uint32_t low, high = 0;
      std::memcpy(&low, bytes, kRows);
      if (HasHighBytes) std::memcpy(&high, bytes + 8 * kVectorBytes, kRows);
      const S* pairs[kRows];
#pragma GCC unroll 4
      for (size_t i = 0; i < kRows; ++i)
        pairs[i] = table + 2 * size_t(uint8_t(low >> 8 * i) | uint8_t(high >> 8 * i) << 8);
#pragma GCC unroll 4
      for (size_t i = 0; i < kRows; i += kRowsPerVector) *sums++ += load_pieces(pairs + i, 1, 0);
    }
  }

  // Returns the next tree's table.
  ORTCY_INLINE const S* add_weights(const S* table, const Plane* index_bytes, uint32_t bits,
                                    size_t target) {
    Vector<S>* const sums = sums_ + target * kSumVectors;
    if constexpr (kAddsDoubles) {
      const AddDoubles task{table, index_bytes, slices_, sums};
      if constexpr (kMostMixedBits > 0) {
        if (int(bits) <= kMostMixedBits) {
          bits <= 4 ? task.template run_mixed<1>() : task.template run_mixed<2>();
          return table + 2 * Stage::table_size(bits);
        }
      }
      with_lookup_bits<int64_t>(bits, task);
    } else {
      FindPayloads<true>{reinterpret_cast<const Key*>(table), index_bytes, slices_, sums}.run(bits);
    }
    return table + Stage::table_size(bits);
  }

  template <bool Digits>
  __attribute__((noinline)) void add_trees(const Stage& stage, const S* weights) {
    combine_planes<Digits>(stage);
    const auto* branches = stage.branches.data();
    size_t number = stage.first_tree, table = 0;
    const auto* forks = stage.forks.data();
    const auto* twigs = stage.twigs.data();
    const bool prefetches = stage.plane_count * kVectorBytes > kMostCachedBytes;
    for (const auto tree : stage.trees) {
      const size_t index_bits = tree.index_bits;
      Plane bits[16], index_bytes[16];
#pragma GCC unroll 12
      for (size_t i = 0; i < 9; ++i) bits[i] = Plane{};
      if (index_bits > 8) std::memset(bits + 8, 0, 8 * kVectorBytes);
      if (tree.form == Stage::Form::Full) {
        find_path<Digits>(tree, forks, twigs, bits);
      } else if (tree.form == Stage::Form::Symmetric) {
        for (size_t i = 0; i < index_bits; ++i)
          bits[index_bits - 1 - i] = passing<Digits>(planes_, branches[i].test);
      } else {
        find_gray_code<Digits>(branches, tree.branch_count, prefetches, bits);
      }
      for (size_t i = 0; i == 0 || i < index_bits; i += 8)
        transpose_bits(bits + i, index_bytes + i);
      if (leaves_.scalar()) {
        weights = add_weights(weights, index_bytes, index_bits, leaves_.target_of(number));
      } else if (keeps_sums(leaves_)) {
        if constexpr (kAddsDoubles)
          index_bits > 8 ? add_pairs<true>(weights + 2 * table, index_bytes)
                         : add_pairs<false>(weights + 2 * table, index_bytes);
      } else {
        // The payloads of several trees wait in the tile, to be added together.
        const size_t line = (number - stage.first_tree) % kTileColumns;
        FindPayloads<false>{&stage.payloads[table], index_bytes, slices_, memory_.tile[line]}.run(
            index_bits);
        if (line + 1 == kTileColumns || number + 1 == stage.first_tree + stage.trees.size())
          leaves_.add_trees(number - line, line + 1, reinterpret_cast<const Key*>(memory_.tile),
                            (kVectors + 1) * kLanes<Key>, rows_.count, scores_);
      }
      if (tree.form != Stage::Form::Full) branches += tree.branch_count;
      table += Stage::table_size(index_bits);
      ++number;
    }
  }

  // Where a row lies among the bytes of the slices.
  static size_t byte_of(size_t row) {
    const size_t within = row % kVectorBytes;
    return row - within + within % kLanes<Key> * sizeof(Key) + within / kLanes<Key>;
  }

  void write_sums() const {
    const size_t targets = leaves_.target_count();
    const S* sums = reinterpret_cast<const S*>(sums_);
    if (leaves_.paired()) {
      for (size_t row = 0; row < rows_.count; ++row)
        std::memcpy(scores_ + 2 * row, sums + 2 * byte_of(row), 2 * sizeof(S));
      return;
    }
    for (size_t target = 0; target < targets; ++target, sums += kPlaneRows)
      for (size_t row = 0; row < rows_.count; ++row)
        scores_[row * targets + target] = sums[kAddsDoubles ? byte_of(row) : row];
  }

  const Leaves<T, S>& leaves_;
  const RowSpan<T> rows_;
  S* const scores_;
  const size_t slices_, vectors_;  // those that hold rows
  Memory& memory_;
  Vector<S>* const sums_;  // target by target, if the leaves are scalar
  Plane* const planes_;
};
