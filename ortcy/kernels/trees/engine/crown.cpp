// The methods that test every branch are quick on small trees only. But most rows may leave a
// lopsided tree near its root. So those methods score the *crown* of each tree, its first levels,
// where a branch that was cut off is a leaf that weighs NaN. A row whose score is NaN is then
// walked.
#include <algorithm>

#include "trees/engine/method.hpp"

namespace ortcy::trees {
namespace {

template <class T, class S>
class Crowned final : public Method<T, S> {
 public:
  Crowned(std::shared_ptr<const Method<T, S>> crown, std::shared_ptr<const Method<T, S>> whole,
          size_t width)
      : crown_(std::move(crown)), whole_(std::move(whole)), width_(width) {}

  Cycles cost(size_t rows) const override {
    const double crown = crown_->cost(rows).low;
    return {crown, crown + rows * whole_->cost(1).high};
  }

  void score(RowSpan<T> rows, S* scores) const override {
    crown_->score(rows, scores);
    const auto is_unfinished = [&](size_t row) {
      const S* const own = scores + row * width_;
      return std::any_of(own, own + width_, [](S score) { return std::isnan(score); });
    };
    for (size_t first = 0, end; first < rows.count; first = end + 1) {
      for (end = first; end < rows.count && is_unfinished(end);) ++end;
      if (end > first) whole_->score(rows.slice(first, end - first), scores + first * width_);
    }
  }

 private:
  std::shared_ptr<const Method<T, S>> crown_, whole_;
  size_t width_;
};

// How many branches lie above each one.
template <class T>
std::vector<int> levels_of(const Splits<T>& forest) {
  std::vector<int> levels(forest.splits.size() + 1);
  for (Link link = Link(forest.splits.size()) - 1; link >= 0; --link)
    for (const Link child : {forest.splits[link].low, forest.splits[link].high})
      levels[entry_of(child)] = levels[entry_of(link)] + 1;
  levels.erase(levels.begin());
  return levels;
}

}  // namespace

template <class T, class S>
void add_crowns(const Blueprint<T, S>& blueprint, Isa isa, Methods<T, S>& methods) {
  constexpr double kMostWalkedShare = 1.0 / 32, kMostKeptShare = 1.0 / 3;
  const Splits<T>& whole = blueprint.splits;
  if (!blueprint.leaves.scalar() || whole.shares_branches) return;
  const std::vector<int> levels = levels_of(whole);
  for (const int depth : {15, 31}) {  // a chain then fills a table of leaves
    const auto kept = std::count_if(levels.begin(), levels.end(), [&](int l) { return l < depth; });
    if (kept >= kMostKeptShare * levels.size()) return;
    // By the toss of a coin at each branch. The chooser finds out if the rows are otherwise.
    if (std::ldexp(double(std::count(levels.begin(), levels.end(), depth)), -depth) >
        kMostWalkedShare)
      continue;
    std::vector<KeyOf<T>> payloads = blueprint.payloads;
    payloads.push_back(blueprint.leaves.nan_payload());
    const Splits<T> crown(whole, levels, depth, ~Link(payloads.size() - 1));
    Methods<T, S> tops;
    add_sweep<T, S>({{crown, payloads}, blueprint.leaves}, isa, tops);
    add_bit_planes<T, S>({{crown, payloads}, blueprint.leaves}, isa, tops);
    const auto walk = methods.front();
    for (const auto& top : tops)
      methods.push_back(
          std::make_shared<Crowned<T, S>>(top, walk, blueprint.leaves.target_count()));
    return;
  }
}

template void add_crowns(const Blueprint<float>&, Isa, Methods<float>&);
template void add_crowns(const Blueprint<float, double>&, Isa, Methods<float, double>&);
template void add_crowns(const Blueprint<double>&, Isa, Methods<double>&);

}  // namespace ortcy::trees
