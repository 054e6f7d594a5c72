// Let each player be known with the chance t. A row follows its own value at the tests of known
// players, and the covers at the others. A player's Shapley value is the integral, over t from 0 to
// 1, of how much the expected leaf gains if that player is known. It is found at a rule's points.
//
// At a branch, let s be the share that passes, and z the prior. The row is *faithful* if it took
// its own way at the player's earlier tests. If it is, it got past them with the chance
// a = t + z (1 - t), and so the player is known with the chance t / a. Then:
//
//   pull   = passes - s, or 0 if the row is not faithful
//   chance = s + pull t / a                          of going to the first child
//   reach  = the parent's reach times the chance of coming here
//   value  = second + chance (first - second)        from the children's values
//   the player gains the integral of   pull reach (first - second) z / a^2
//
// Reach goes down the tree and value comes up. One is a probability and the other a mean of leaves,
// so that nothing grows with the depth, and floats will do.

typedef float Points __attribute__((vector_size(kPointsAtOnce * 4), may_alias, aligned(4)));
typedef int32_t PointBits __attribute__((vector_size(kPointsAtOnce * 4)));
typedef float Floats __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));
typedef uint32_t Words __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));

constexpr size_t kLanes = ORTCY_VECTOR_BYTES / 4;
constexpr size_t kTileVectors = 4, kTileRows = kTileVectors * kLanes;
static_assert(kTileRows <= Codes::kMostLanes);

ORTCY_INLINE Words gather(const uint32_t* table, Words index) {
#if ORTCY_VECTOR_BYTES == 64
  return Words(_mm512_mask_i32gather_epi32(__m512i{}, 0xFFFF, __m512i(index), table, 4));
#elif ORTCY_VECTOR_BYTES == 32
  return Words(_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), __m256i(index), 4));
#else
  return Words{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

// What a branch needs at some points, whatever the row.
struct Factors {
  Points known;   // t / a
  Points weight;  // z / a^2, times the rule's weight
};

ORTCY_INLINE Factors factors_at(const Rule& rule, size_t group, float prior) {
  const Points t = reinterpret_cast<const Points*>(rule.points.data())[group];
  const Points complement = reinterpret_cast<const Points*>(rule.complements.data())[group];
  const Points weight = reinterpret_cast<const Points*>(rule.weights.data())[group];
  const Points inverse = 1 / (t + prior * complement);
  return {t * inverse, (prior * weight) * (inverse * inverse)};
}

// Has a row in each lane. It goes depth first, so its memory follows the depth and not the size.
class TileWalker {
 public:
  static size_t floats_for(const Program& program) {
    const size_t tiles = (program.slot_count + program.slot_points) * 3 / 2;
    return tiles * kTileRows + program.slot_points;
  }

  explicit TileWalker(const Walk& walk)
      : codes_(reinterpret_cast<const Words*>(walk.codes)),
        sums_(reinterpret_cast<Tile*>(walk.sums)),
        sets_(walk.program.codes.set_words()) {
    const Program& program = walk.program;
    faithful_ = reinterpret_cast<Tile*>(thread_scratch<WalkScratch, float>(floats_for(program)));
    pulls_ = faithful_ + program.slot_count;
    states_ = pulls_ + program.slot_count / 2;
    chances_ = states_ + program.slot_points;
    factors_ = reinterpret_cast<Factors*>(chances_ + program.slot_points / 2);
    for (Floats& lanes : faithful_[kNoEarlierTest]) lanes = Floats{} + 1;
  }

  ORTCY_INLINE void walk(const Branch* branches, size_t count, const Rule& rule) {
    points_ = rule.count;
    groups_ = rule.points.size() / kPointsAtOnce;
    for (size_t point = 0; point < points_; ++point)
      for (Floats& reach : states_[point]) reach = Floats{} + 1;
    for (size_t closed = 0, opened = 0; closed < count; ++closed) {
      const size_t next = branches[closed].closes;
      for (; opened < next; ++opened) open(branches[opened], rule);
      const Branch& branch = branches[next];
      if (opened == next) {
        close<true, true>(branch, rule);
        ++opened;
      } else if (branch.is_leaf[0]) {
        close<true, false>(branch, rule);
      } else if (branch.is_leaf[1]) {
        close<false, true>(branch, rule);
      } else {
        close<false, false>(branch, rule);
      }
    }
  }

 private:
  using Tile = Floats[kTileVectors];

  // Notes the branch's factors too. `passing` is 1 in the lanes that are faithful and pass.
  ORTCY_INLINE void ask(const Branch& branch, const Rule& rule, Tile& passing, Tile& pull) const {
    Factors* const factors = factors_ + branch.slot / 2 * groups_;
    for (size_t group = 0; group < groups_; ++group)
      factors[group] = factors_at(rule, group, branch.prior);
    const Test test = branch.test;
    const Words* codes = codes_ + test.source * kTileVectors;
    const Tile& faithful = faithful_[branch.earlier];
    if (test.span == Test::kIsSet) {
      for (size_t v = 0; v < kTileVectors; ++v) {
        const Words bit = gather(sets_ + test.low, codes[v] >> 5) >> (codes[v] & 31) & 1;
        passing[v] = Floats(Words(faithful[v]) & -bit);
      }
    } else {
      for (size_t v = 0; v < kTileVectors; ++v)
        passing[v] = codes[v] - test.low <= test.span ? faithful[v] : Floats{};
    }
    for (size_t v = 0; v < kTileVectors; ++v) pull[v] = passing[v] - branch.share * faithful[v];
  }

  ORTCY_INLINE void open(const Branch branch, const Rule& rule) const {
    const size_t depth = branch.slot / 2, child = branch.child_slot();
    Tile passing, pull;
    ask(branch, rule, passing, pull);
    for (size_t v = 0; v < kTileVectors; ++v) {
      faithful_[child + 1][v] = faithful_[branch.earlier][v] - passing[v];
      faithful_[child][v] = passing[v];
      pulls_[depth][v] = pull[v];
    }
    const float* known = reinterpret_cast<const float*>(factors_ + depth * groups_);
    const Tile* reaches = states_ + branch.slot * points_;
    Tile *first = states_ + child * points_, *second = first + points_;
    Tile* chances = chances_ + depth * points_;
    for (size_t point = 0; point < points_; ++point) {
      const float factor = known[place_of(point)];
      for (size_t v = 0; v < kTileVectors; ++v) {
        const Floats chance = branch.share + pull[v] * factor, reach = reaches[point][v];
        chances[point][v] = chance;
        first[point][v] = reach * chance;
        second[point][v] = reach - reach * chance;
      }
    }
  }

  // Puts the branch's value in place of its reach. A branch between two leaves was never opened.
  template <bool kFirstIsLeaf, bool kSecondIsLeaf>
  ORTCY_INLINE void close(const Branch branch, const Rule& rule) const {
    constexpr bool kIsLast = kFirstIsLeaf && kSecondIsLeaf;
    const size_t depth = branch.slot / 2;
    Tile passing, pull, gain = {};
    if constexpr (kIsLast) ask(branch, rule, passing, pull);
    const float* known = reinterpret_cast<const float*>(factors_ + depth * groups_);
    const Tile *first = states_ + branch.child_slot() * points_, *second = first + points_;
    const Tile* chances = chances_ + depth * points_;
    Tile* states = states_ + branch.slot * points_;
    const Floats first_leaf = branch.leaves[0] - Floats{},
                 second_leaf = branch.leaves[1] - Floats{};
    for (size_t point = 0; point < points_; ++point) {
      const float factor = known[place_of(point)], weight = known[place_of(point) + kPointsAtOnce];
      for (size_t v = 0; v < kTileVectors; ++v) {
        const Floats base = kSecondIsLeaf ? second_leaf : second[point][v];
        const Floats step = (kFirstIsLeaf ? first_leaf : first[point][v]) - base;
        const Floats chance = kIsLast ? branch.share + pull[v] * factor : chances[point][v];
        gain[v] += states[point][v] * (weight * step);
        states[point][v] = base + chance * step;
      }
    }
    for (size_t v = 0; v < kTileVectors; ++v)
      sums_[branch.player][v] += (kIsLast ? pull[v] : pulls_[depth][v]) * gain[v];
  }

  // Of a point's `known`, among the floats of a list of Factors.
  static ORTCY_INLINE size_t place_of(size_t point) {
    return point + point / kPointsAtOnce * kPointsAtOnce;
  }

  const Words* codes_;
  Tile* sums_;
  const uint32_t* sets_;
  Tile* faithful_;    // [slot]
  Tile* pulls_;       // [depth]
  Tile* states_;      // [slot, point]: reach on the way down, and value on the way up
  Tile* chances_;     // [depth, point]
  Factors* factors_;  // [depth, group]
  size_t points_ = 0, groups_ = 0;
};

// Has a point in each lane. It opens all branches and then closes them, so that no jump depends on
// the tree's shape.
class RowWalker {
 public:
  explicit RowWalker(const Walk& walk)
      : codes_(walk.codes), sums_(walk.sums), sets_(walk.program.codes.set_words()) {
    const Program& program = walk.program;
    const size_t wide = program.slot_points + 3 * program.branch_points;
    float* const memory =
        thread_scratch<WalkScratch, float>(wide + program.slot_count + program.branch_count);
    states_ = reinterpret_cast<Points*>(memory);
    opened_ = reinterpret_cast<Opened*>(memory + program.slot_points);
    faithful_ = memory + wide;
    pulls_ = faithful_ + program.slot_count;
    faithful_[kNoEarlierTest] = 1;
  }

  // With kGroups of 0, the rule may have any number of groups.
  template <size_t kGroups>
  ORTCY_INLINE void walk(const Branch* branches, size_t count, const Rule& rule) const {
    const size_t groups = kGroups ? kGroups : rule.points.size() / kPointsAtOnce;
    for (size_t group = 0; group < groups; ++group) states_[group] = Points{} + 1;
    for (size_t i = 0; i < count; ++i) open(branches[i], i, rule, groups);
    for (size_t i = 0; i < count; ++i)
      close(branches[branches[i].closes], branches[i].closes, groups);
  }

 private:
  struct Opened {
    Points reach, chance, weight;
  };

  ORTCY_INLINE uint32_t passes(Test test) const {
    const uint32_t code = codes_[test.source];
    if (test.span == Test::kIsSet) return sets_[test.low + code / 32] >> code % 32 & 1;
    return code - test.low <= test.span;
  }

  ORTCY_INLINE void open(const Branch branch, size_t index, const Rule& rule, size_t groups) const {
    const size_t child = branch.child_slot();
    const float faithful = faithful_[branch.earlier];
    const float passing = faithful * kZeroAndOne[passes(branch.test)];
    const float pull = pulls_[index] = passing - branch.share * faithful;
    faithful_[child] = passing;
    faithful_[child + 1] = faithful - passing;
    for (size_t group = 0; group < groups; ++group) {
      const Factors factors = factors_at(rule, group, branch.prior);
      const Points chance = branch.share + pull * factors.known;
      const Points reach = states_[branch.slot * groups + group];
      opened_[index * groups + group] = {reach, chance, factors.weight};
      states_[child * groups + group] = reach * chance;
      states_[(child + 1) * groups + group] = reach - reach * chance;
    }
  }

  // Where a child is a branch, its entry of `leaves` is 0.
  ORTCY_INLINE Points value_of(const Branch& branch, size_t side, size_t group,
                               size_t groups) const {
    const Points state = states_[(branch.child_slot() + side) * groups + group];
    const PointBits kept = PointBits(state) & (int32_t(branch.is_leaf[side]) - 1);
    return Points(kept | PointBits(branch.leaves[side] - Points{}));
  }

  ORTCY_INLINE void close(const Branch branch, size_t index, size_t groups) const {
    float gain = 0;
    for (size_t group = 0; group < groups; ++group) {
      const Opened& opened = opened_[index * groups + group];
      const Points base = value_of(branch, 1, group, groups);
      const Points step = value_of(branch, 0, group, groups) - base;
      const Points gains = opened.reach * (opened.weight * step);
      states_[branch.slot * groups + group] = base + opened.chance * step;
      for (size_t lane = 0; lane < kPointsAtOnce; ++lane) gain += gains[lane];
    }
    sums_[branch.player] += pulls_[index] * gain;
  }

  static constexpr float kZeroAndOne[] = {0, 1};

  const uint32_t* codes_;
  float* sums_;
  const uint32_t* sets_;
  Points* states_;   // [slot, group]
  Opened* opened_;   // [branch, group]
  float* faithful_;  // [slot]
  float* pulls_;     // [branch]
};

void walk_tile(const Walk& walk) {
  TileWalker walker(walk);
  for (const Tree* tree = walk.first; tree != walk.end; ++tree)
    walker.walk(walk.branches + tree->first, tree->size, walk.program.rules[tree->rule]);
}

void walk_row(const Walk& walk) {
  const RowWalker walker(walk);
  for (const Tree* tree = walk.first; tree != walk.end; ++tree) {
    const Branch* branches = walk.branches + tree->first;
    const Rule& rule = walk.program.rules[tree->rule];
    if (rule.count <= kPointsAtOnce) {
      walker.walk<1>(branches, tree->size, rule);
    } else if (rule.count <= 2 * kPointsAtOnce) {
      walker.walk<2>(branches, tree->size, rule);
    } else {
      walker.walk<0>(branches, tree->size, rule);
    }
  }
}
