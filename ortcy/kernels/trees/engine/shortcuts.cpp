// Scores sparse rows, such as counts of words, by their few values that are present.
//
// From any branch, a row whose values are all absent takes one known path: a *run*. Every other
// child of a run's branches is an *exit*, to a leaf or to another run. A present value looks at the
// branches that read it, and notes for each run the first exit that it takes. A path then jumps
// from run to run, however long those are.
#include <numeric>

#include "common/scratch.hpp"
#include "trees/engine/method.hpp"

namespace ortcy::trees {
namespace {

template <class T>
bool goes_high(const typename Splits<T>::Split& split, T value) {
  return std::isnan(value) ? split.missing_is_high : to_key(value, KeyOf<T>(0)) > split.cut;
}

template <class T, class S>
class Shortcuts final : public Method<T, S> {
 public:
  // Both values take the same child at every branch.
  Shortcuts(const Blueprint<T, S>& blueprint, T absent, T also_absent)
      : leaves_(blueprint.leaves),
        absent_(bit_cast<Key>(absent)),
        also_absent_(bit_cast<Key>(also_absent)),
        width_(size_t(blueprint.splits.sources.back().feature) + 1),
        first_tests_(width_ + 2),
        tests_(blueprint.splits.splits.size()) {
    const Splits<T>& splits = blueprint.splits;
    const auto feature_of = [&](const auto& split) { return splits.sources[split.source].feature; };
    for (const auto& split : splits.splits) ++first_tests_[feature_of(split) + 2];
    std::partial_sum(first_tests_.begin(), first_tests_.end(), first_tests_.begin());

    std::vector<Link> runs;
    const auto exit_to = [&](Link link) -> Exit {
      if (link < 0) return {blueprint.payloads[~link], kLeaf};
      runs.push_back(link);
      return {0, uint32_t(runs.size() - 1)};
    };
    for (const Link root : splits.roots) roots_.push_back(exit_to(root));
    for (uint32_t run = 0; run < runs.size(); ++run) {
      Link link = runs[run];
      while (link >= 0) {
        const auto& split = splits.splits[link];
        const bool stays_high = goes_high(split, absent);
        tests_[first_tests_[feature_of(split) + 1]++] = test_of(split, stays_high, run);
        exits_.push_back(exit_to(stays_high ? split.low : split.high));
        link = stays_high ? split.high : split.low;
      }
      last_exits_.push_back(uint32_t(exits_.size()));
      exits_.push_back(exit_to(link));
    }
  }

  Cycles cost(size_t rows) const override {
    const double fixed = 0.7 * width_ + 0.2 * last_exits_.size() + 15.0 * roots_.size();
    const double all_present = 20.0 * width_ + 6.0 * tests_.size();
    return {rows * (fixed + all_present / 100), rows * (fixed + all_present)};
  }

  void score(RowSpan<T> rows, S* scores) const override {
    uint32_t* const taken = thread_scratch<Outline<T>, uint32_t>(last_exits_.size());
    leaves_.reset(scores, rows.count);
    for (size_t row = 0; row < rows.count; ++row) {
      std::copy(last_exits_.begin(), last_exits_.end(), taken);
      for (size_t first = 0; first < width_; first += 64) {
        const T* const values = rows[row] + first;
        uint64_t present = find_present(values, std::min<size_t>(64, width_ - first));
        for (; present; present &= present - 1) {
          const size_t at = size_t(__builtin_ctzll(present));
          note_exits(first + at, values[at], taken);
        }
      }
      add_leaves(taken, scores + row * leaves_.target_count());
    }
  }

 private:
  using Key = KeyOf<T>;
  using Word = std::make_unsigned_t<Key>;
  static constexpr uint32_t kLeaf = ~0u;

  struct Exit {
    Key payload;
    uint32_t run;  // or kLeaf
  };
  // The keys that take the exit are `span + 1` from `first` on. They wrap around, so that NaN,
  // which has the highest key, can join either end.
  struct Test {
    Word first, span;
    uint32_t run, exit;
  };

  Test test_of(const typename Splits<T>::Split& split, bool stays_high, uint32_t run) const {
    const Word first_low = Word(split.missing_is_high ? kLowestKey<T> : kHighestKey<T>);
    const Word first_high = Word(split.cut) + 1;
    const Word first = stays_high ? first_low : first_high,
               end = stays_high ? first_high : first_low;
    // Where no key takes the exit, the one that no value has stands in.
    if (first == end) return {Word(kLowestKey<T>), 0, run, uint32_t(exits_.size())};
    return {first, end - 1 - first, run, uint32_t(exits_.size())};
  }

  // One bit for each of up to 64 values. An absent one with other bits, like -0, does no harm.
  uint64_t find_present(const T* values, size_t count) const {
    uint8_t flags[64] = {};
    const Key one = absent_, other = also_absent_;
    for (size_t i = 0; i < count; ++i)
      flags[i] = (bit_cast<Key>(values[i]) != one) & (bit_cast<Key>(values[i]) != other);
    uint64_t present = 0;
    for (size_t i = 0; i < 64; i += 8) {
      uint64_t eight;
      std::memcpy(&eight, flags + i, 8);
      present |= (eight * 0x0102040810204080 >> 56) << i;  // collects the low bit of each byte
    }
    return present;
  }

  void note_exits(size_t feature, T value, uint32_t* taken) const {
    const Word key = Word(to_key(value, kHighestKey<T>));
    const Test* const end = tests_.data() + first_tests_[feature + 1];
    for (const Test* test = tests_.data() + first_tests_[feature]; test != end; ++test) {
      const uint32_t exit = test->exit | -uint32_t(key - test->first > test->span);
      taken[test->run] = std::min(taken[test->run], exit);
    }
  }

  void add_leaves(const uint32_t* taken, S* scores) const {
    constexpr size_t kAtOnce = Leaves<T, S>::kMaxTreesAtOnce;
    for (size_t first = 0; first < roots_.size(); first += kAtOnce) {
      const size_t count = std::min(kAtOnce, roots_.size() - first);
      Key payloads[kAtOnce];
      for (size_t i = 0; i < count; ++i) {
        Exit at = roots_[first + i];
        while (at.run != kLeaf) at = exits_[taken[at.run]];
        payloads[i] = at.payload;
      }
      leaves_.add_row(first, payloads, count, scores);
    }
  }

  const Leaves<T, S>& leaves_;
  Key absent_, also_absent_;
  size_t width_;
  std::vector<uint32_t> first_tests_;  // by feature
  std::vector<Test> tests_;
  std::vector<Exit> roots_, exits_;   // the exits of a run are in the order of its branches
  std::vector<uint32_t> last_exits_;  // by run: its own leaf
};

}  // namespace

template <class T, class S>
void add_shortcuts(const Blueprint<T, S>& blueprint, Methods<T, S>& methods) {
  const Splits<T>& splits = blueprint.splits;
  if (!splits.sets.empty() || splits.splits.empty() || splits.shares_branches) return;
  if (size_t(splits.sources.back().feature) > 64 * splits.splits.size()) return;
  // Trees that were trained on sparse rows send the absent ones far deeper than chance would.
  double by_chance = 0;
  for (const Link root : splits.roots) by_chance += splits.extent(root).coin_depth;
  const auto consider = [&](T absent, T also_absent) {
    size_t steps = 0;
    for (Link link : splits.roots) {
      for (; link >= 0; ++steps) {
        const auto& split = splits.splits[link];
        link = goes_high(split, absent) ? split.high : split.low;
      }
    }
    if (steps > 2 * by_chance + 4 * splits.roots.size())
      methods.push_back(std::make_unique<Shortcuts<T, S>>(blueprint, absent, also_absent));
  };
  constexpr T kZero = 0, kNan = std::numeric_limits<T>::quiet_NaN();
  const auto agree = [&](const auto& split) {
    return goes_high(split, kZero) == split.missing_is_high;
  };
  if (std::all_of(splits.splits.begin(), splits.splits.end(), agree)) return consider(kZero, kNan);
  consider(kZero, kZero);
  consider(kNan, kNan);
}

template void add_shortcuts(const Blueprint<float>&, Methods<float>&);
template void add_shortcuts(const Blueprint<float, double>&, Methods<float, double>&);
template void add_shortcuts(const Blueprint<double>&, Methods<double>&);

}  // namespace ortcy::trees
