// The walk of one row. It has a branch in each lane, and goes down and up the levels for each
// point.
class RowWalker {
 public:
  RowWalker(const Walk& walk, const Pack& pack)
      : pack_(pack),
        strips_(pack.strips.data()),
        count_(pack.strips.size()),
        codes_(walk.codes),
        sets_(walk.program.codes.set_words()) {
    // One more strip takes what is written past the last children.
    const size_t lanes = (count_ + 1) * kStripLanes;
    states_ = thread_scratch<WalkScratch, float>(7 * lanes);
    chances_ = reinterpret_cast<Floats*>(states_ + lanes);
    weights_ = chances_ + lanes / kLanes<float>;
    pulls_ = weights_ + lanes / kLanes<float>;
    gains_ = pulls_ + lanes / kLanes<float>;
    outcomes_ = gains_ + lanes / kLanes<float>;
    outcomes_[0][0] = 1;
    std::fill_n(states_, lanes, 0.f);  // unused lanes could hold subnormals, which are slow
  }

  ORTCY_INLINE void walk(const Rule& rule, float* sums) const {
    for (size_t i = 0; i < count_; ++i) ask(i);
    for (size_t point = 0; point < rule.count; ++point) {
      std::fill_n(states_, pack_.tree_count, 1.f);
      const Point<float> at{rule.points[point], rule.complements[point], rule.weights[point]};
      for (size_t i = 0; i < count_; ++i) open(i, at);
      for (size_t i = count_; i--;) close(i);
    }
    for (size_t v = 0; v < count_ * kVectors; ++v) gains_[v] = pulls_[v] * gains_[v];
    const float* gains = reinterpret_cast<const float*>(gains_);
    for (const Term term : pack_.terms) sums[term.player] += gains[term.lane];
  }

 private:
  static constexpr size_t kVectors = kStripLanes / kLanes<float>;

  static ORTCY_INLINE uint32_t parents_in(const Strip& strip, size_t side, size_t v) {
    return strip.parents[side] >> v * kLanes<float> & ((1 << kLanes<float>)-1);
  }
  static ORTCY_INLINE size_t children_of(const Strip& strip, size_t side, size_t v) {
    const uint32_t before = strip.parents[side] & ((1 << v * kLanes<float>)-1);
    return strip.children[side] + count_bits(before);
  }

  ORTCY_INLINE void ask(size_t i) const {
    const Strip& strip = strips_[i];
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t lane = v * kLanes<float>;
      const Words codes = gather(codes_, load(strip.sources + lane));
      const Words low = load(strip.lows + lane), span = load(strip.spans + lane);
      const Floats faithful = Floats(gather(outcomes_, load(strip.earlier + lane)));
      Floats passing = codes - low <= span ? faithful : Floats{};
      if (strip.has_sets) {
        const auto is_set = span == Test::kIsSet;
        const Words words = gather(sets_, is_set ? low + (codes >> 5) : Words{});
        passing = is_set ? if_member(words, codes, faithful) : passing;
      }
      outcomes_[outcome_place(i * kStripLanes, 0) / kLanes<float> + v] = passing;
      outcomes_[outcome_place(i * kStripLanes, 1) / kLanes<float> + v] = faithful - passing;
      pulls_[i * kVectors + v] = passing - load(strip.shares + lane) * faithful;
      gains_[i * kVectors + v] = Floats{};
    }
  }

  ORTCY_INLINE void open(size_t i, Point<float> point) const {
    const Strip& strip = strips_[i];
    Floats reaches[2][kVectors];
    for (size_t v = 0, at = i * kVectors; v < kVectors; ++v, ++at) {
      const auto factors = factors_at<Floats>(point, load(strip.priors + v * kLanes<float>));
      const Floats chance = load(strip.shares + v * kLanes<float>) + pulls_[at] * factors.known;
      const Floats reach = load(states_ + at * kLanes<float>);
      chances_[at] = chance;
      weights_[at] = factors.weight;
      reaches[0][v] = reach * chance;
      reaches[1][v] = reach - reach * chance;
    }
    for (size_t side = 0; side < 2; ++side)
      for (size_t v = 0; v < kVectors; ++v)
        compress(states_ + children_of(strip, side, v), parents_in(strip, side, v),
                 reaches[side][v]);
  }

  ORTCY_INLINE Floats values_of(const Strip& strip, size_t side, size_t v) const {
    return expand(states_ + children_of(strip, side, v), parents_in(strip, side, v),
                  load(strip.leaves[side] + v * kLanes<float>));
  }

  ORTCY_INLINE void close(size_t i) const {
    Floats* const states = reinterpret_cast<Floats*>(states_);
    for (size_t v = 0, at = i * kVectors; v < kVectors; ++v, ++at) {
      const Floats base = values_of(strips_[i], 1, v), step = values_of(strips_[i], 0, v) - base;
      gains_[at] += states[at] * (weights_[at] * step);
      states[at] = base + chances_[at] * step;
    }
  }

  const Pack& pack_;
  const Strip* strips_;
  size_t count_;
  const uint32_t *codes_, *sets_;
  float* states_;  // reach on the way down, and value on the way up
  Floats *chances_, *weights_, *pulls_, *gains_;
  Floats* outcomes_;  // 1 on the side that a faithful row takes
};

void walk_row(const Walk& walk) {
  for (const Pack* pack = walk.first; pack != walk.end; ++pack)
    RowWalker(walk, *pack).walk(walk.program.rules[pack->rule], walk.sums);
}
