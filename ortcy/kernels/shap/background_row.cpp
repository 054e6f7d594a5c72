// Plays the interventional game for one row. It does the arithmetic of background_walk.inl in the
// same order, and leaves out only the terms that are 0, so it gives the same bits.
#include "common/scratch.hpp"
#include "shap/background.hpp"

namespace ortcy::shap {
namespace {

struct SumScratch;
struct MaskScratch;

constexpr size_t kBits = Background::kMostRowPlayers;

struct Factors {
  float g[kBits + 1][kBits + 1];  // [z, a]
};

constexpr Factors all_factors() {
  Factors factors{};
  for (size_t z = 0; z <= kBits; ++z) {
    float* g = factors.g[z];
    g[0] = 1;
    for (size_t a = 1; a <= kBits; ++a) g[a] = g[a - 1] * (float(a > 1 ? a - 1 : 1) / float(a + z));
  }
  return factors;
}
constexpr Factors kFactors = all_factors();

class RowWalker {
 public:
  RowWalker(const Background& game, const uint32_t* codes)
      : game_(game),
        codes_(codes),
        sums_(thread_scratch<SumScratch, float>(game.accounts.size())),
        masks_(thread_scratch<MaskScratch, uint32_t>(game.slot_count + 2 * game.stretch())),
        outcomes_(masks_ + game.slot_count) {
    masks_[0] = 0;
  }

  // It goes over the splits twice, so that their tables arrive from memory together.
  void walk(const Split* splits, size_t count, double* totals) {
    for (size_t i = 0; i < count; ++i) ask(splits[i], outcomes_ + 2 * i);
    std::fill_n(sums_, game_.accounts.size(), 0);
    for (size_t i = 0; i < count; ++i) add(splits[i], outcomes_ + 2 * i);
    for (size_t i = 0; i < game_.accounts.size(); ++i) totals[i] += sums_[i];
  }

 private:
  // The outcome is the offset of the row's entry in the tables, or else its masks at both children.
  void ask(const Split& split, uint32_t* outcome) {
    const uint32_t passes = game_.codes.passes(split.test, codes_[split.test.source]);
    const uint32_t mask = masks_[split.slot];
    outcome[0] = masks_[split.child_slot()] = mask | (passes ^ 1) << split.bit;
    outcome[1] = masks_[split.child_slot() + 1] = mask | passes << split.bit;
    if (split.table != Split::kNone) {
      outcome[0] = split.table + (mask | passes << split.above) * split.width();
      __builtin_prefetch(&game_.tables[outcome[0]]);
      return;
    }
    for (const uint32_t leaf : split.leaves)
      if (leaf != Split::kNone) __builtin_prefetch(game_.patterns[leaf].holders.data());
  }

  void add(const Split& split, const uint32_t* outcome) {
    players_[split.bit] = split.player;
    const size_t width = split.width();
    if (split.table != Split::kNone) {
      const float* values = &game_.tables[outcome[0]];
      for (size_t bit = 0; bit < width; ++bit) sums_[players_[bit]] += values[bit];
      return;
    }
    for (const int side : {0, 1})
      if (split.leaves[side] != Split::kNone)
        add_leaf(game_.patterns[split.leaves[side]], width, split.values[side], outcome[side]);
  }

  void add_leaf(const Patterns& patterns, size_t width, float value, uint32_t mask) {
    const size_t groups = (patterns.count + 63) / 64, z = size_t(__builtin_popcount(mask));
    float gains[kBits] = {}, total = 0;
    bool has_terms = false;
    for (size_t group = 0; group < groups; ++group) {
      uint64_t disjoint = ~uint64_t(0) >> (64 - std::min(size_t(64), patterns.count - 64 * group));
      for (size_t bit = 0; bit < width; ++bit)
        disjoint &= ~(patterns.holders[bit * groups + group] & -uint64_t(mask >> bit & 1));
      for (; disjoint; disjoint &= disjoint - 1) {
        const uint32_t* entry = &patterns.entries[2 * (64 * group + __builtin_ctzll(disjoint))];
        const float term = kFactors.g[z][__builtin_popcount(entry[1])] * float(entry[0]);
        has_terms |= entry[0] != 0;
        if (entry[1] == 0) total = term;
        for (uint32_t bits = entry[1]; bits; bits &= bits - 1) gains[__builtin_ctz(bits)] += term;
      }
    }
    if (!has_terms) return;
    for (size_t bit = 0; bit < width; ++bit) total += gains[bit];
    const float loss = -total / float(std::max(z, size_t(1)));
    for (uint32_t bits = mask; bits; bits &= bits - 1) gains[__builtin_ctz(bits)] = loss;
    for (size_t bit = 0; bit < width; ++bit) sums_[players_[bit]] += value * gains[bit];
  }

  const Background& game_;
  const uint32_t* codes_;
  float* sums_;
  uint32_t* masks_;     // [slot]
  uint32_t* outcomes_;  // two for each split of a stretch
  uint32_t players_[kBits];
};

}  // namespace

void Background::add_up_row(size_t target, const uint32_t* row_codes, double* totals) const {
  RowWalker walker(*this, row_codes);
  const std::vector<Split>& list = splits[target];
  for (size_t first = 0; first < list.size(); first += stretch())
    walker.walk(&list[first], std::min(stretch(), list.size() - first), totals);
}

}  // namespace ortcy::shap
