// Take one leaf, one row and one background row, whose masks at the leaf have z and a bits. A
// coalition reaches the leaf if it has the a players on which the background row strays, and none
// of the z on which the row does. So if the masks overlap, the leaf plays no part. Otherwise, in
// units of the leaf's value:
//
//   each of the a players gains   g = (a - 1)! z! / (a + z)!
//   the z players share a loss of a g, or of 1 if a is 0
//
// Their interaction indices are g (a + z) times: 1 / (a - 1) between two of the a players, -1 / z
// between one of each kind, and a / (z (z - 1)) between two of the z players.
//
// The walk has a row in each lane. At a leaf it goes through the background's distinct masks, and
// so costs no more for a deeper tree than its path is longer. But a short path has few masks that a
// row can have, so for those the answers are computed beforehand, and the walk looks them up.

#include "shap/lanes.inl"

// How many vectors of rows go through a leaf's patterns together.
constexpr size_t kGroup = 8;

// All ones in the lanes that pass.
ORTCY_INLINE void ask(Test test, const Block& block, const uint32_t* sets, Words* passes) {
  const Words* codes = reinterpret_cast<const Words*>(block.codes + test.source * block.lanes);
  for (size_t v = 0, end = block.lanes / kLanes<float>; v < end; ++v)
    passes[v] = passing(test, codes[v], sets);
}

// `masks` is [slot, word, vector], with `slot_size` vectors to a slot.
ORTCY_INLINE void descend(const Split& split, const Words* passes, size_t vectors, Words* masks,
                          size_t slot_size) {
  const Words* parent = masks + split.slot * slot_size;
  Words *first = masks + split.child_slot() * slot_size, *second = first + slot_size;
  for (size_t word = 0, words = words_for(split.width()); word < words; ++word) {
    const uint32_t kept = 32 * word < split.above ? ~0u : 0;
    const uint32_t bit = uint32_t(word == split.bit / 32) << split.bit % 32;
    for (size_t v = 0, i = word * vectors; v < vectors; ++v, ++i) {
      const Words mask = parent[i] & kept, pass = passes[v];
      first[i] = mask | (bit & ~pass);
      second[i] = mask | (bit & pass);
    }
  }
}

class Walker {
 public:
  Walker(const Background& game, const Block& block, size_t accounts, size_t slots, size_t players)
      : game_(game),
        block_(block),
        vectors_(block.lanes / kLanes<float>),
        slot_size_(words_for(players) * vectors_),
        sum_count_(accounts * vectors_) {
    const size_t leaf_size = (game.pattern_count + 2 * players + 1) * kGroup;
    sums_ = reinterpret_cast<Floats*>(thread_scratch<WalkScratch, float>(
        (sum_count_ + leaf_size + vectors_ + slots * slot_size_) * kLanes<float>));
    terms_ = sums_ + sum_count_;
    gains_ = terms_ + game.pattern_count * kGroup;
    factors_ = gains_ + players * kGroup;
    passes_ = reinterpret_cast<Words*>(sums_ + sum_count_ + leaf_size);
    masks_ = passes_ + vectors_;
    players_ = thread_scratch<PathScratch, uint32_t>(2 * players);
    pairs_ = players_ + players;
    std::memset(sums_, 0, sum_count_ * sizeof(Floats));
    std::memset(masks_, 0, slot_size_ * sizeof(Words));
  }

  ORTCY_INLINE void visit(const Split& split) {
    if (split.bit == split.above) {
      players_[split.bit] = split.player;
      pairs_[split.bit] = split.pairs;
    }
    ask(split.test, block_, game_.codes.set_words(), passes_);
    if (split.has_branches || split.table == Split::kNone)
      descend(split, passes_, vectors_, masks_, slot_size_);
    if (split.table == Split::kNone)
      add_leaves(split);
    else
      look_up(split);
  }

  ORTCY_INLINE void move_sums(double* totals) {
    float* sums = reinterpret_cast<float*>(sums_);
    for (size_t i = 0; i < sum_count_ * kLanes<float>; ++i) totals[i] += sums[i];
    std::memset(sums_, 0, sum_count_ * sizeof(Floats));
  }

  // The split must be in slot 0. Each lane stands for one entry of its table.
  ORTCY_INLINE void tabulate(const Split& split, float* table) {
    const uint32_t width = split.width(), outcome = uint32_t(1) << split.above;
    for (uint32_t lane = 0; lane < block_.lanes; ++lane) {
      masks_[lane / kLanes<float>][lane % kLanes<float>] = lane & (outcome - 1);
      passes_[lane / kLanes<float>][lane % kLanes<float>] = lane & outcome ? ~0u : 0;
    }
    std::iota(players_, players_ + width, 0);
    descend(split, passes_, vectors_, masks_, slot_size_);
    add_leaves(split);
    const float* sums = reinterpret_cast<const float*>(sums_);
    for (size_t entry = 0; entry < 2 * outcome; ++entry)
      for (size_t i = 0; i < width; ++i) *table++ = sums[i * block_.lanes + entry];
  }

 private:
  // Some vectors of rows at one leaf.
  struct Leaf {
    const Patterns& patterns;
    size_t width;
    float value;
    const Words* masks;  // [word, vector]
    size_t first;        // of the vectors
  };

  ORTCY_INLINE void look_up(const Split& split) {
    const uint32_t width = split.width(), outcome = uint32_t(1) << split.above;
    const float* table = game_.tables.data() + split.table;
    if (block_.lanes >= outcome) {
      // The next tables follow in memory, and these rows will need most of their lines.
      const size_t size = split.table_size(), ahead = split.table + size + 1024;
      for (size_t i = ahead; i < std::min(ahead + size, game_.tables.size()); i += 16)
        __builtin_prefetch(&game_.tables[i]);
    }
    const Words* masks = masks_ + split.slot * slot_size_;
    for (size_t v = 0; v < vectors_; ++v) passes_[v] = (masks[v] | (passes_[v] & outcome)) * width;
    add_entries(table, passes_, vectors_, players_, width, sums_);
  }

  void add_leaves(const Split& split) {
    for (const int side : {0, 1}) {
      if (split.leaves[side] == Split::kNone) continue;
      Leaf leaf{game_.patterns[split.leaves[side]], split.width(), split.values[side],
                masks_ + (split.child_slot() + side) * slot_size_, 0};
      for (; leaf.first + kGroup <= vectors_; leaf.first += kGroup) add_leaf<kGroup>(leaf);
      for (; leaf.first + 2 <= vectors_; leaf.first += 2) add_leaf<2>(leaf);
      if (leaf.first < vectors_) add_leaf<1>(leaf);
    }
  }

  ORTCY_INLINE Words mask_word(const Leaf& leaf, size_t word, size_t v) const {
    return leaf.masks[word * vectors_ + leaf.first + v];
  }
  // Whether each row's mask has a player's bit.
  ORTCY_INLINE Integers strays(const Leaf& leaf, size_t bit, size_t v) const {
    return Integers(mask_word(leaf, bit / 32, v) << (31 - bit % 32)) < 0;
  }
  static ORTCY_INLINE size_t bits_of(const uint32_t* entry, size_t words) {
    size_t count = 0;
    for (size_t word = 1; word <= words; ++word) count += __builtin_popcount(entry[word]);
    return count;
  }

  template <size_t kCount>
  __attribute__((noinline)) void add_leaf(const Leaf leaf) {
    const size_t words = words_for(leaf.width);
    Floats z[kCount], loss[kCount];
    for (size_t v = 0; v < kCount; ++v) {
      Words count{};
      for (size_t word = 0; word < words; ++word) count += bits_in_lanes(mask_word(leaf, word, v));
      z[v] = __builtin_convertvector(Integers(count), Floats);
      factors_[v] = Floats{} + 1;
    }
    Floats* const factors = factors_;  // g, for each a
    for (size_t a = 1; a <= leaf.patterns.most_bits; ++a) {
      const float previous = float(std::max(a - 1, size_t(1)));
      for (size_t v = 0; v < kCount; ++v)
        factors[a * kCount + v] = factors[(a - 1) * kCount + v] * (previous / (float(a) + z[v]));
    }
    if (game_.weight_count)
      words == 1 ? find_terms<kCount, true>(leaf, 1) : find_terms<kCount, true>(leaf, words);
    else
      words == 1 ? find_terms<kCount, false>(leaf, 1) : find_terms<kCount, false>(leaf, words);
    find_gains<kCount>(leaf, loss);
    for (size_t v = 0; v < kCount; ++v) loss[v] = -loss[v] / (z[v] > 1 ? z[v] : 1);
    const Floats* gains = gains_;
    for (size_t bit = 0; bit < leaf.width; ++bit, gains += kCount) {
      Floats* sums = sums_ + players_[bit] * vectors_ + leaf.first;
      for (size_t v = 0; v < kCount; ++v)
        sums[v] += leaf.value * (strays(leaf, bit, v) ? loss[v] : gains[v]);
    }
    if (game_.accounts.has_pairs()) add_pairs<kCount>(leaf, z);
  }

  // A pattern's *term* is its g times the weight of its rows, or 0 if the masks overlap.
  template <size_t kCount, bool kIsWeighted>
  ORTCY_INLINE void find_terms(const Leaf& leaf, size_t words) {
    const size_t count = leaf.patterns.count, vectors = vectors_;
    Floats *terms = terms_, *const factors = factors_;
    if constexpr (kIsWeighted) {
      std::memset(terms, 0, count * kCount * sizeof(Floats));
      const Floats* weights = reinterpret_cast<const Floats*>(block_.weights) + leaf.first;
      for (const uint32_t pattern : leaf.patterns.of_rows) {
        for (size_t v = 0; v < kCount; ++v) terms[pattern * kCount + v] += weights[v];
        weights += vectors;
      }
    }
    Words masks[kCount];
    for (size_t v = 0; v < kCount; ++v) masks[v] = mask_word(leaf, 0, v);
    const uint32_t* entry = leaf.patterns.entries.data();
    for (size_t i = 0; i < count; ++i, entry += words + 1, terms += kCount) {
      const Floats* gains = factors + bits_of(entry, words) * kCount;
      const float rows = float(int32_t(entry[0]));
      const uint32_t first_word = entry[1];
      for (size_t v = 0; v < kCount; ++v) {
        Words overlap = masks[v] & first_word;
        for (size_t word = 1; word < words; ++word)
          overlap |= mask_word(leaf, word, v) & entry[1 + word];
        const Floats term = kIsWeighted ? gains[v] * terms[v] : gains[v] * rows;
        terms[v] = Floats(Words(term) & Words(overlap == 0));
      }
    }
  }

  // The sum of the terms of the patterns that have both bits.
  template <size_t kCount>
  ORTCY_INLINE void add_terms(const Leaf& leaf, size_t bit, size_t other, Floats* sums) const {
    const size_t groups = (leaf.patterns.count + 63) / 64;
    const uint64_t* holders = leaf.patterns.holders.data();
    for (size_t v = 0; v < kCount; ++v) sums[v] = Floats{};
    for (size_t i = 0; i < groups; ++i) {
      const Floats* group = terms_ + 64 * i * kCount;
      uint64_t set = holders[bit * groups + i] & holders[other * groups + i];
      for (; set; set &= set - 1) {
        const Floats* terms = group + size_t(__builtin_ctzll(set)) * kCount;
        for (size_t v = 0; v < kCount; ++v) sums[v] += terms[v];
      }
    }
  }

  // Sums the terms for each player. `total` is the sum of those, and of the empty pattern's term.
  template <size_t kCount>
  ORTCY_INLINE void find_gains(const Leaf& leaf, Floats* total) {
    Floats* const gains = gains_;
    for (size_t v = 0; v < kCount; ++v) total[v] = terms_[v];
    for (size_t bit = 0; bit < leaf.width; ++bit) {
      Floats sums[kCount];
      add_terms<kCount>(leaf, bit, bit, sums);
      for (size_t v = 0; v < kCount; ++v) {
        gains[bit * kCount + v] = sums[v];
        total[v] += sums[v];
      }
    }
  }

  template <size_t kCount>
  __attribute__((noinline)) void add_pairs(const Leaf leaf, const Floats* z) {
    const size_t words = words_for(leaf.width), count = leaf.patterns.count;
    const uint32_t* entries = leaf.patterns.entries.data();
    for (size_t i = 0; i < count; ++i) {
      const float a = float(bits_of(entries + i * (words + 1), words));
      for (size_t v = 0; v < kCount; ++v) terms_[i * kCount + v] *= a + z[v];
    }
    Floats both[kCount], one[kCount], neither[kCount];  // by which of two the row strays on
    find_gains<kCount>(leaf, both);
    for (size_t v = 0; v < kCount; ++v) {
      both[v] /= z[v] > 1 ? z[v] * (z[v] - 1) : 1;
      one[v] = -1 / (z[v] > 1 ? z[v] : 1);
    }
    for (size_t i = 0; i < count; ++i) {
      const size_t a = bits_of(entries + i * (words + 1), words);
      for (size_t v = 0; a > 2 && v < kCount; ++v) terms_[i * kCount + v] *= 1 / float(a - 1);
    }
    for (size_t p = 1; p < leaf.width; ++p) {
      for (size_t q = 0; q < p; ++q) {
        add_terms<kCount>(leaf, p, q, neither);
        Floats* sums = sums_ + game_.pair_accounts[pairs_[p] + q] * vectors_ + leaf.first;
        for (size_t v = 0; v < kCount; ++v) {
          const Integers on_p = strays(leaf, p, v), on_q = strays(leaf, q, v);
          // A player on which the row strays has no gain, and is in no pattern that counts.
          const Floats mixed = (gains_[p * kCount + v] + gains_[q * kCount + v]) * one[v];
          sums[v] += leaf.value * ((on_p & on_q) ? both[v] : (on_p | on_q) ? mixed : neither[v]);
        }
      }
    }
  }

  const Background& game_;
  const Block block_;
  const size_t vectors_, slot_size_, sum_count_;
  Floats* sums_;                       // [account, vector]
  Floats *terms_, *gains_, *factors_;  // [pattern], [bit] and [a], for a group of vectors
  Words *passes_, *masks_;             // [vector] and [slot, word, vector]
  uint32_t *players_, *pairs_;         // for each bit of the present path, as in its Split
};

void walk_splits(const Background& game, const std::vector<Split>& splits, const Block& block,
                 double* totals) {
  Walker walker(game, block, game.accounts.size(), game.slot_count, game.path_players);
  const size_t stretch = game.stretch();
  for (size_t first = 0; first < splits.size(); first += stretch) {
    for (size_t i = first; i < std::min(first + stretch, splits.size()); ++i)
      walker.visit(splits[i]);
    walker.move_sums(totals);
  }
}

void tabulate_split(const Background& game, Split split, float* table) {
  split.slot = 0;
  const Block block{std::max(kLanes<float>, size_t(2) << split.above), nullptr, nullptr};
  Walker(game, block, split.width(), 4, split.width()).tabulate(split, table);
}

void descend_split(const Background& game, const Split& split, const Block& block,
                   uint32_t* masks) {
  const size_t vectors = block.lanes / kLanes<float>;
  Words* passes = reinterpret_cast<Words*>(thread_scratch<WalkScratch, float>(block.lanes));
  ask(split.test, block, game.codes.set_words(), passes);
  descend(split, passes, vectors, reinterpret_cast<Words*>(masks),
          words_for(game.path_players) * vectors);
}
