// The walk of many rows. It has a row in each lane, and goes depth first, so that its memory
// follows the trees' depth and not their size.

using Points = Vector<float, kPointsAtOnce>;
constexpr size_t kTileVectors = 4, kTileRows = kTileVectors * kLanes<float>;

size_t tile_floats(const Program& program) {
  const size_t tiles = (program.slot_count + program.slot_points) * 3 / 2;
  const size_t for_pairs = program.accounts.has_pairs() ? program.slot_points * 3 / 2 : 0;
  return (tiles + for_pairs) * kTileRows + program.slot_points;
}

template <bool kHasPairs>
class TileWalker {
 public:
  explicit TileWalker(const Walk& walk)
      : codes_(reinterpret_cast<const Words*>(walk.codes)),
        sums_(reinterpret_cast<Tile*>(walk.sums)),
        sets_(walk.program.codes.set_words()) {
    const Program& program = walk.program;
    faithful_ = reinterpret_cast<Tile*>(thread_scratch<WalkScratch, float>(tile_floats(program)));
    pulls_ = faithful_ + program.slot_count;
    states_ = pulls_ + program.slot_count / 2;
    chances_ = states_ + program.slot_points;
    slopes_ = chances_ + program.slot_points / 2;
    gains_ = slopes_ + kHasPairs * program.slot_points;
    factors_ = reinterpret_cast<Factors<Points>*>(gains_ + kHasPairs * program.slot_points / 2);
    for (Floats& lanes : faithful_[kNoEarlierTest]) lanes = Floats{} + 1;
  }

  ORTCY_INLINE void walk(const Pack& pack, const Rule& rule) {
    const Branch* branches = pack.branches.data();
    const size_t count = pack.branches.size();
    const Partner* partner = pack.partners.data();
    points_ = rule.count;
    groups_ = rule.points.size() / kPointsAtOnce;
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
      if constexpr (kHasPairs) partner = add_pairs(partner);
    }
  }

 private:
  using Tile = Floats[kTileVectors];

  // Also sets the factors, and a root's reach. `passing` is 1 in the lanes that are faithful and
  // pass.
  ORTCY_INLINE void ask(const Branch& branch, const Rule& rule, Tile& passing, Tile& pull) const {
    Factors<Points>* const factors = factors_ + branch.slot / 2 * groups_;
    for (size_t group = 0, i = 0; group < groups_; ++group, i += kPointsAtOnce) {
      const Point<Points> points{load<float, kPointsAtOnce>(&rule.points[i]),
                                 load<float, kPointsAtOnce>(&rule.complements[i]),
                                 load<float, kPointsAtOnce>(&rule.weights[i])};
      factors[group] = factors_at<Points>(points, branch.prior);
    }
    for (size_t point = 0; branch.slot == 0 && point < points_; ++point)
      for (Floats& reach : states_[point]) reach = Floats{} + 1;
    const Test test = branch.test;
    const Words* codes = codes_ + test.source * kTileVectors;
    const Tile& faithful = faithful_[branch.earlier];
    if (test.span == Test::kIsSet) {
      for (size_t v = 0; v < kTileVectors; ++v)
        passing[v] = if_member(gather(sets_ + test.low, codes[v] >> 5), codes[v], faithful[v]);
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
    if constexpr (kHasPairs) {
      if (!branch.is_leaf[0]) find_slopes(child, branch.prior * branch.share, rule);
      if (!branch.is_leaf[1]) find_slopes(child + 1, branch.prior * (1 - branch.share), rule);
    }
  }

  ORTCY_INLINE void find_slopes(size_t slot, float prior, const Rule& rule) const {
    for (size_t point = 0; point < points_; ++point) {
      const float t = rule.points[point], complement = rule.complements[point];
      const float faithful = (1 - prior) / (t + prior * complement), unfaithful = -1 / complement;
      for (size_t v = 0; v < kTileVectors; ++v)
        slopes_[slot * points_ + point][v] =
            faithful_[slot][v] != 0 ? faithful - Floats{} : unfaithful - Floats{};
    }
  }

  // For the branch that was just closed. Gives the next branch's partners.
  ORTCY_INLINE const Partner* add_pairs(const Partner* partner) const {
    for (; partner->slot != kNoEarlierTest; ++partner) {
      const Tile* slopes = slopes_ + partner->slot * points_;
      Tile sum = {};
      for (size_t point = 0; point < points_; ++point)
        for (size_t v = 0; v < kTileVectors; ++v) sum[v] += gains_[point][v] * slopes[point][v];
      for (size_t v = 0; v < kTileVectors; ++v) sums_[partner->account][v] += sum[v];
    }
    return partner + 1;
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
        const Floats term = states[point][v] * (weight * step);
        gain[v] += term;
        if constexpr (kHasPairs) gains_[point][v] = (kIsLast ? pull[v] : pulls_[depth][v]) * term;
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
  Tile* faithful_;            // [slot]
  Tile* pulls_;               // [depth]
  Tile* states_;              // [slot, point]: reach on the way down, and value on the way up
  Tile* chances_;             // [depth, point]
  Tile* slopes_;              // [slot, point]
  Tile* gains_;               // [point], of the branch that was closed last
  Factors<Points>* factors_;  // [depth, group]
  size_t points_ = 0, groups_ = 0;
};

template <bool kHasPairs>
void walk_packs(const Walk& walk) {
  TileWalker<kHasPairs> walker(walk);
  for (const Pack* pack = walk.first; pack != walk.end; ++pack)
    walker.walk(*pack, walk.program.rules[pack->rule]);
}

void walk_tile(const Walk& walk) {
  walk.program.accounts.has_pairs() ? walk_packs<true>(walk) : walk_packs<false>(walk);
}
