// Compares every method of the tree engine, on every instruction set of this CPU, with a plain
// walk, bit for bit, on seeded random forests. Needs nothing but the engine, so it also runs when
// cross-compiled. Prints how often each method was checked.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <string>

#include "trees/engine/chooser.hpp"
#include "trees/engine/walk_layout.hpp"

using namespace ortcy;
using namespace ortcy::trees;

namespace {

std::mt19937 random_bits(1);
size_t below(size_t limit) { return random_bits() % limit; }
template <class V>
V one_of(std::initializer_list<V> values) {
  return values.begin()[below(values.size())];
}

template <class T, class S>
struct Generator {
  size_t features = one_of<size_t>({1, 3, 20, 70});
  size_t distinct = one_of<size_t>({3, 40, 3000, 1000000});
  size_t modes = one_of<size_t>({1, 4, 4, 8});
  bool flags = below(2), sharing = below(4) == 0, symmetric = below(6) == 0;
  size_t weights_a_leaf = one_of<size_t>({0, 0, 1, 4, 12});  // 0: one target for each tree
  bool sparse = below(4) == 0;  // most values are absent, and those go down the larger child
  T absent = below(2) ? 0 : std::numeric_limits<T>::quiet_NaN();
  bool bushy = below(3) == 0;
  size_t aside_odds = 8;  // against more than a leaf beside a run
  Forest<T, S> forest{};
  std::vector<size_t> set_of_branch{};

  T value() const {
    using Limits = std::numeric_limits<T>;
    if (below(20)) return (T(below(distinct)) - T(distinct / 2)) / 2;
    const T special = one_of<T>(
        {0, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::denorm_min()});
    return below(2) ? special : -special;
  }

  Link leaf() {
    for (size_t n = weights_a_leaf ? below(weights_a_leaf + 1) : 1; n > 0; --n) {
      const size_t target =
          weights_a_leaf ? below(forest.target_count) : forest.roots.size() % forest.target_count;
      const auto first = forest.leaf_targets.begin() + forest.leaf_offsets.back();
      if (std::count(first, forest.leaf_targets.end(), int32_t(target))) continue;
      forest.leaf_targets.push_back(int32_t(target));
      forest.leaf_weights.push_back((S(below(2001)) - 1000) / 7);
    }
    forest.leaf_offsets.push_back(uint32_t(forest.leaf_targets.size()));
    return ~Link(forest.leaf_offsets.size() - 2);
  }

  struct Question {
    int32_t feature;
    uint8_t mode;
    T threshold;
  };
  Question question() const {
    return {int32_t(below(features)),
            uint8_t(below(modes) | (flags && below(2) ? kMissingGoesTrue : 0)), value()};
  }

  Link branch(Question asked, Link yes, Link no) {
    forest.features.push_back(asked.feature);
    forest.modes.push_back(asked.mode);
    forest.thresholds.push_back(asked.threshold);
    forest.true_children.push_back(yes);
    forest.false_children.push_back(no);
    set_of_branch.push_back(forest.set_offsets.size() - 1);
    if ((asked.mode & kModeMask) >= kMember) {
      for (size_t n = below(one_of<size_t>({4, 80})); n > 0; --n) forest.members.push_back(value());
      forest.set_offsets.push_back(uint32_t(forest.members.size()));
    }
    return Link(forest.modes.size() - 1);
  }

  Link tree(size_t leaves) {
    if (leaves == 1)
      return sharing && below(30) == 0 && !forest.modes.empty() ? Link(below(forest.modes.size()))
                                                                : leaf();
    if (bushy && leaves < 40 && below(12) == 0) return leaf();
    if (sparse && modes <= kEq && leaves <= 2000) return run(leaves);
    const size_t left = bushy ? (leaves + below(2)) / 2 : 1 + below(leaves - 1);
    const Link yes = tree(left);
    Link no = tree(leaves - left);
    Question asked = question();
    for (size_t n = (asked.mode & kModeMask) >= kEq ? below(4) : 0; n > 0;
         --n, asked.threshold = value())
      no = branch(asked, yes, no);
    return branch(asked, yes, no);
  }

  Link run(size_t leaves) {
    const size_t aside = 1 + below(below(aside_odds) ? 1 : leaves / 2);
    const Link onward = tree(leaves - aside), exit = tree(aside);
    const Link at = branch(question(), onward, exit);
    if (!holds(at, absent)) std::swap(forest.true_children[at], forest.false_children[at]);
    return at;
  }

  Link symmetric_tree(const Question* levels, size_t depth) {
    if (depth == 0) return leaf();
    const Link yes = symmetric_tree(levels + 1, depth - 1);
    return branch(*levels, yes, symmetric_tree(levels + 1, depth - 1));
  }

  void grow(size_t trees, size_t most_leaves) {
    forest.target_count = one_of({1, 1, 1, 2, 3, 10, 37});
    const size_t deepest = one_of<size_t>({6, 8, 10});
    while (forest.roots.size() < trees) {
      Question levels[10];
      for (Question& level : levels) level = question();
      forest.roots.push_back(symmetric ? symmetric_tree(levels, below(deepest + 1))
                                       : tree(1 + below(most_leaves)));
    }
  }

  // Puts each branch before its children, as a stored forest has them. It must have no sets.
  void reverse() {
    std::reverse(forest.features.begin(), forest.features.end());
    std::reverse(forest.modes.begin(), forest.modes.end());
    std::reverse(forest.thresholds.begin(), forest.thresholds.end());
    std::reverse(forest.true_children.begin(), forest.true_children.end());
    std::reverse(forest.false_children.begin(), forest.false_children.end());
    for (auto* links : {&forest.roots, &forest.true_children, &forest.false_children})
      for (Link& link : *links)
        if (link >= 0) link = Link(forest.modes.size()) - 1 - link;
  }

  bool holds(Link at, T x) const {
    const T threshold = forest.thresholds[at];
    if (std::isnan(x) && forest.modes[at] & kMissingGoesTrue) return true;
    switch (forest.modes[at] & kModeMask) {
      case kLeq: return x <= threshold;
      case kLt: return x < threshold;
      case kGte: return x >= threshold;
      case kGt: return x > threshold;
      case kEq: return x == threshold;
      case kNeq: return x != threshold;
      case kMemberTruncated: x = std::trunc(x);
    }
    const uint32_t* bounds = &forest.set_offsets[set_of_branch[at]];
    return std::count(forest.members.begin() + bounds[0], forest.members.begin() + bounds[1], x);
  }

  std::vector<S> plain_scores(RowSpan<T> rows, Aggregate aggregate) const {
    const S far = std::numeric_limits<S>::infinity();
    std::vector<S> scores(rows.count * forest.target_count, aggregate == Aggregate::Sum   ? 0
                                                            : aggregate == Aggregate::Min ? far
                                                                                          : -far);
    for (size_t row = 0; row < rows.count; ++row) {
      for (Link at : forest.roots) {
        while (at >= 0)
          at = holds(at, rows[row][forest.features[at]]) ? forest.true_children[at]
                                                         : forest.false_children[at];
        for (uint32_t i = forest.leaf_offsets[~at]; i < forest.leaf_offsets[~at + 1]; ++i) {
          S& score = scores[row * forest.target_count + forest.leaf_targets[i]];
          const S weight = forest.leaf_weights[i];
          score = aggregate == Aggregate::Sum   ? score + weight
                  : aggregate == Aggregate::Min ? std::min(score, weight)
                                                : std::max(score, weight);
        }
      }
    }
    return scores;
  }
};

std::map<std::string, int> checks;

template <class T, class S>
void check(Generator<T, S> generator, size_t trees, size_t most_leaves) {
  generator.grow(trees, most_leaves);
  if (generator.modes <= kEq && below(2)) generator.reverse();
  const Aggregate aggregate = below(5) ? Aggregate::Sum : one_of({Aggregate::Min, Aggregate::Max});
  const size_t count = below(3) ? 1 + below(kBlockRows) : one_of<size_t>({1, 8, 64, kBlockRows});
  std::vector<T> data(count * generator.features);
  for (T& x : data) x = generator.sparse && below(8) ? generator.absent : generator.value();
  const RowSpan<T> rows{data.data(), generator.features, count};
  const std::vector<S> expected = generator.plain_scores(rows, aggregate);

  const auto compare = [&](const std::string& name, auto score) {
    std::vector<S> scores(expected.size(), 99);
    score(scores.data());
    if (std::memcmp(scores.data(), expected.data(), scores.size() * sizeof(S)) != 0) {
      std::printf("%s differs in its check %d\n", name.c_str(), checks[name]);
      std::exit(1);
    }
    ++checks[name];
  };
  const auto compare_methods = [&](const std::string& name, auto add) {
    Methods<T, S> methods;
    add(methods);
    for (size_t i = 0; i < methods.size(); ++i)
      compare(i ? name + "/other" : name, [&](S* scores) { methods[i]->score(rows, scores); });
  };
  const Splits<T> splits(generator.forest);
  std::vector<KeyOf<T>> payloads;
  const Leaves<T, S> leaves(generator.forest, splits, aggregate, selected_isa(), payloads);
  const Blueprint<T, S> blueprint{{splits, payloads}, leaves};
  compare_methods("walk", [&](auto& methods) { add_walks(blueprint, methods); });
  compare_methods("shortcuts", [&](auto& methods) { add_shortcuts(blueprint, methods); });
  compare_methods("crowns", [&](auto& methods) {
    add_walks(blueprint, methods);
    const size_t walks = methods.size();
    add_crowns(blueprint, selected_isa(), methods);
    methods.erase(methods.begin(), methods.begin() + walks);
  });
  ++checks["sets/" + std::to_string(int(WalkLayout<T>(blueprint).set_form))];
  for (const Isa isa : {Isa::Portable, Isa::Avx2, Isa::Avx512}) {
    if (!cpu_supports(isa)) continue;
    compare_methods(std::string("sweep/") + isa_name(isa),
                    [&](auto& methods) { add_sweep(blueprint, isa, methods); });
    compare_methods(std::string("planes/") + isa_name(isa),
                    [&](auto& methods) { add_bit_planes(blueprint, isa, methods); });
  }
  const Engine<T, S> engine(generator.forest, aggregate, selected_isa());
  // Enough calls for each rival of a trial to take its turn.
  for (size_t call = count * trees < 20000 ? 12 : 1; call > 0; --call)
    compare("engine", [&](S* scores) { engine.score(rows.data, rows.stride, count, scores); });
}

// Claims one cost and takes another. Its answer for a row is the row's first value.
struct Pretender : Method<float> {
  Pretender(Cycles claimed, const int& microseconds)
      : claimed(claimed), microseconds(microseconds) {}

  Cycles cost(size_t rows) const override { return {rows * claimed.low, rows * claimed.high}; }
  void score(RowSpan<float> rows, float* scores) const override {
    const auto end =
        std::chrono::steady_clock::now() + rows.count * std::chrono::microseconds(microseconds);
    while (std::chrono::steady_clock::now() < end) continue;
    for (size_t row = 0; row < rows.count; ++row) scores[row] = rows[row][0];
    rows_scored += rows.count;
  }

  Cycles claimed;
  const int& microseconds;
  mutable size_t rows_scored = 0;
};

// The method that is really faster gets most rows, also after the two have changed places.
void check_chooser() {
  constexpr size_t kRows = 16, kCalls = 200000;
  int microseconds[] = {1, 0};
  Methods<float> methods;
  const Pretender* rivals[2];
  for (const int i : {0, 1})
    methods.emplace_back(rivals[i] = new Pretender({1.0 + i, 100}, microseconds[i]));
  const Chooser<float> chooser(std::move(methods), 1);
  float rows[kRows];
  std::iota(rows, rows + kRows, 1.0f);
  for (const int faster : {1, 0}) {
    rivals[0]->rows_scored = rivals[1]->rows_scored = 0;
    for (size_t call = 0; call < kCalls; ++call) {
      float scores[kRows] = {};
      chooser.score({rows, 1, kRows}, scores);
      checks["chooser/wrong"] += !std::equal(rows, rows + kRows, scores);
    }
    checks["chooser/wrong"] += rivals[0]->rows_scored + rivals[1]->rows_scored != kRows * kCalls;
    checks["chooser/followed"] += rivals[faster]->rows_scored > rivals[!faster]->rows_scored;
    std::swap(microseconds[0], microseconds[1]);
  }
}

template <class T, class S>
void check_many(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    const size_t most_leaves = one_of<size_t>({2, 8, 40, 64, 200, 1500});
    check(Generator<T, S>(), below(most_leaves > 64 ? 12 : 140), most_leaves);
  }
  const Generator<T, S> fine_cuts{20, 1000000, 4, true, false, false, 0, false, 0, false};
  for (int round = 0; round < rounds / 5; ++round) {
    Generator<T, S> chains{20, 40, 4, true, false, false, 0, true, 0, false};
    chains.aside_odds = 1000;
    check(chains, 1 + below(70), 300);
  }
  check(fine_cuts, 1500, 128);  // more planes than one stage has
  check(fine_cuts, 3, 200000);  // children too far apart for narrow nodes
}

}  // namespace

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 100;
  check_chooser();
  check_many<float, float>(rounds);
  check_many<float, double>(rounds);
  check_many<double, double>(rounds);
  for (const auto& [name, count] : checks) std::printf("%s %d\n", name.c_str(), count);
}
