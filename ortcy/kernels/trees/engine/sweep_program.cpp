#include "trees/engine/sweep_program.hpp"

#include <utility>

#include "trees/engine/cuts.hpp"

namespace ortcy::trees {
namespace {

constexpr size_t kMaxStates = 256;

template <class T>
class SweepPlanner {
 public:
  using Key = KeyOf<T>;
  using Program = SweepProgram<T>;
  using Split = typename Splits<T>::Split;

  explicit SweepPlanner(const Outline<T>& outline)
      : splits_(outline.splits), payloads_(outline.payloads) {}

  std::optional<Program> plan() && {
    const auto& roots = splits_.roots;
    const auto too_large = [&](Link root) { return splits_.extent(root).leaves > kMaxStates; };
    if (std::any_of(roots.begin(), roots.end(), too_large) || !is_in_proportion()) return {};
    if (splits_.sources.size() > Program::kMaxWindows * Program::kWindow) return {};
    add_categories();
    add_columns();
    if (next_column() > Program::kMaxWindows * Program::kWindow) return {};
    program_.tree_count = roots.size();
    for (size_t first = 0; first < roots.size(); first += Program::kTrees)
      if (!add_group(&roots[first], std::min(Program::kTrees, roots.size() - first))) return {};
    return std::move(program_);
  }

 private:
  struct Test {
    uint32_t column;
    uint8_t rank;

    size_t window() const { return column / Program::kWindow; }
  };
  struct Place {
    Link link;
    uint8_t state;
    uint8_t window = 0;
    uint16_t leaves = 1;
  };
  // One tree while its group is scheduled.
  struct Lane {
    std::vector<Place> ready, leaves;
    size_t remaining = 0;
    uint64_t windows = 0;  // one bit for each that a ready branch reads
    uint8_t ready_in[Program::kMaxWindows] = {};
  };

  void reach(Lane& lane, Link link, size_t state) const {
    if (link < 0) return lane.leaves.push_back({link, uint8_t(state)});
    const size_t window = tests_[link].window();
    lane.ready.push_back({link, uint8_t(state), uint8_t(window), uint16_t(leaf_count(link))});
    lane.windows |= uint64_t(1) << window;
    ++lane.ready_in[window];
  }

  size_t next_column() const {
    return program_.categories.size() * Program::kWindow + program_.columns.size();
  }

  void add_categories() {
    program_.categories = splits_.categories;
    for (const Split& split : splits_.splits) {
      const size_t window = split.is_set ? splits_.sets[split.cut].categories : 0;
      tests_.push_back({uint32_t(window * Program::kWindow), 0});
    }
  }

  // The program copies a shared branch for each path to it. That must not multiply its size.
  bool is_in_proportion() const {
    size_t copied = 0;
    for (const Link root : splits_.roots) copied += leaf_count(root);
    return copied <=
           kMaxStates * Program::kTrees + 4 * (splits_.splits.size() + splits_.roots.size());
  }

  void add_columns() {
    // Where no one key serves for NaN, a source is read twice: for the splits that send it low,
    // and for the others.
    const auto input_of = [&](const Split& split) {
      return 2 * split.source +
             (split.missing_is_high && !splits_.sources[split.source].missing_key);
    };
    std::vector<std::vector<Key>> cuts(2 * splits_.sources.size());
    std::vector<size_t> first_columns;
    for (const Split& split : splits_.splits)
      if (!split.is_set) cuts[input_of(split)].push_back(split.cut);
    for (size_t input = 0; input < cuts.size(); ++input) {
      const auto& source = splits_.sources[input / 2];
      std::vector<Key>& own = cuts[input];
      sort_unique(own);
      first_columns.push_back(next_column());
      for (size_t first = 0; first < own.size(); first += Program::kMaxCuts)
        add_column(
            {source.feature, source.key_of_missing(input % 2)},
            {own.begin() + first, own.begin() + std::min(first + Program::kMaxCuts, own.size())});
    }
    for (size_t i = 0; i < splits_.splits.size(); ++i) {
      const Split& split = splits_.splits[i];
      if (split.is_set) continue;
      const size_t input = input_of(split), rank = count_below(cuts[input], split.cut);
      tests_[i] = {uint32_t(first_columns[input] + rank / Program::kMaxCuts),
                   uint8_t(rank % Program::kMaxCuts)};
    }
  }

  void add_column(std::pair<int32_t, Key> input, std::vector<Key> cuts) {
    constexpr size_t kFanOut = Program::kFanOut;
    const size_t first = program_.cuts.size(), blocks = cuts.size() / kFanOut + 1;
    program_.columns.push_back({input.first, uint32_t(first), input.second});
    program_.cuts.resize(first + 1 + blocks);
    cuts.resize(kFanOut * kFanOut, kHighestKey<T>);
    for (size_t i = 0; i < kFanOut; ++i) {
      program_.cuts[first].keys[i] = cuts[i * kFanOut + kFanOut - 1];
      if (i < blocks) std::copy_n(&cuts[i * kFanOut], kFanOut, program_.cuts[first + 1 + i].keys);
    }
  }

  size_t leaf_count(Link link) const { return static_cast<size_t>(splits_.extent(link).leaves); }

  // Features with thousands of categories must not multiply the model's size.
  size_t line_budget() const { return 4096 + splits_.splits.size(); }

  bool add_group(const Link* roots, size_t count) {
    const auto is_symmetric = [&](Link root) { return splits_.extent(root).symmetric; };
    const bool symmetric = std::all_of(roots, roots + count, is_symmetric);
    std::vector<Lane> lanes(count);
    for (size_t i = 0; i < count; ++i)
      symmetric ? start_symmetric(lanes[i], roots[i]) : start(lanes[i], roots[i]);
    size_t step_count = 0;
    while (const std::optional<size_t> window = busiest_window(lanes)) {
      if (++step_count == kMaxStates || program_.lines.size() > line_budget()) return false;
      add_step(lanes, *window, symmetric ? 0 : step_count);
    }
    size_t state_count = 0;
    for (const Lane& lane : lanes)
      for (const Place& leaf : lane.leaves)
        state_count = std::max<size_t>(state_count, leaf.state + 1);
    program_.groups.push_back({uint32_t(step_count), uint32_t(state_count), symmetric});
    const size_t table = program_.payloads.size();
    program_.payloads.resize(table + Program::kTrees * state_count);
    for (size_t i = 0; i < count; ++i)
      for (const Place& leaf : lanes[i].leaves)
        program_.payloads[table + i * state_count + leaf.state] = payloads_[~leaf.link];
    return true;
  }

  void start(Lane& lane, Link root) const {
    reach(lane, root, 0);
    lane.remaining = leaf_count(root) - 1;
  }

  // The levels of a symmetric tree can be tested in any order. The bottom one sets bit 0 of the
  // state, so the final state is the leaf's number.
  void start_symmetric(Lane& lane, Link root) const {
    for (Link link = root; link >= 0; link = splits_.splits[link].low)
      reach(lane, link, leaf_count(link) / 2);
    lane.remaining = lane.ready.size();
    for (size_t number = 0; number < leaf_count(root); ++number) {
      Link link = root;
      for (const Place& level : lane.ready)
        link = number & level.state ? splits_.splits[link].high : splits_.splits[link].low;
      reach(lane, link, number);
    }
  }

  // The window that serves the most trees, and above all those with the most left to do.
  std::optional<size_t> busiest_window(const std::vector<Lane>& lanes) const {
    size_t votes[Program::kMaxWindows] = {};
    for (const Lane& lane : lanes) {
      for (uint64_t wanted = lane.windows; wanted; wanted &= wanted - 1)
        votes[__builtin_ctzll(wanted)] += lane.remaining * lane.remaining;
    }
    const size_t* best = std::max_element(std::begin(votes), std::end(votes));
    return *best ? std::optional<size_t>(best - votes) : std::nullopt;
  }

  // `new_state` is 0 for symmetric trees.
  void add_step(std::vector<Lane>& lanes, size_t window, size_t new_state) {
    const auto* categories =
        window < program_.categories.size() ? &program_.categories[window] : nullptr;
    const size_t first_line = program_.lines.size();
    program_.steps.push_back({uint32_t(first_line), uint32_t(window)});
    typename Program::Line all_go_low;
    std::fill_n(all_go_low.bytes, Program::kTrees, Program::to_byte(Program::kMaxCuts));
    program_.lines.resize(first_line + Program::kCutLine);
    program_.lines.insert(program_.lines.end(), categories ? categories->count() : 1, all_go_low);
    auto* const lines = &program_.lines[first_line];
    for (size_t i = 0; i < lanes.size(); ++i) {
      Lane& lane = lanes[i];
      if (!lane.ready_in[window]) continue;
      size_t best = 0;  // the branch with the most leaves, whose place is the low byte
      for (size_t k = 0; k < lane.ready.size(); ++k)
        best = std::max(best, (lane.ready[k].leaves << 8 | k) * (lane.ready[k].window == window));
      best %= 256;
      const Link link = lane.ready[best].link;
      const uint8_t state = lane.ready[best].state;
      lane.ready[best] = lane.ready.back();
      lane.ready.pop_back();
      if (!--lane.ready_in[window]) lane.windows ^= uint64_t(1) << window;
      --lane.remaining;
      const Test test = tests_[link];
      lines[Program::kColumnLine].bytes[i] = Program::to_selector(test.column);
      lines[Program::kStateLine].bytes[i] = int8_t(state);
      const auto set_cut = [&](size_t line) {
        lines[Program::kCutLine + line].bytes[i] = Program::to_byte(test.rank);
      };
      categories ? splits_.for_each_member(splits_.splits[link], set_cut) : set_cut(0);
      if (!new_state) continue;
      reach(lane, splits_.splits[link].low, state);
      reach(lane, splits_.splits[link].high, new_state);
    }
  }

  const Splits<T>& splits_;
  const std::vector<Key>& payloads_;
  Program program_;
  std::vector<Test> tests_;  // by split
};

}  // namespace

template <class T>
std::optional<SweepProgram<T>> plan_sweep(const Outline<T>& outline) {
  return SweepPlanner<T>(outline).plan();
}

template std::optional<SweepProgram<float>> plan_sweep(const Outline<float>&);
template std::optional<SweepProgram<double>> plan_sweep(const Outline<double>&);

}  // namespace ortcy::trees
