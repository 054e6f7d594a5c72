// The steps that search a tree for a row's neighbours, and the one that adds up their votes.
#include <optional>
#include <tuple>

#include "rows/nearest.hpp"
#include "rows/search_tree.hpp"
#include "rows/sparse_rows.hpp"
#include "trees/engine/keys.hpp"

namespace ortcy::rows {
namespace {

using trees::bit_cast;
using List = NearestList<double>;
using Entry = List::Entry;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Two measures that differ by a smaller share may fare either way among the rounded bounds.
constexpr double kTie = 1e-7;

// The nearest samples so far, with the farthest on top. A newcomer must be strictly nearer, and
// sinks by way of the larger child, or the left of equal ones. That decides which of several
// equally far samples leaves first, and it is the choice that scikit-learn makes.
class Heap {
 public:
  static constexpr bool kKeepsOrder = false;

  Heap(Entry* entries, size_t size) : entries_(entries), size_(size) {
    std::fill_n(entries, size, Entry{kInfinity, 0});
  }
  double limit() const { return entries_[0].value; }
  void offer(double value, uint32_t index) {
    if (!(value < limit())) return;
    size_t hole = 0;
    for (size_t child = 1; child < size_; hole = child, child = 2 * hole + 1) {
      child += child + 1 < size_ && entries_[child].value < entries_[child + 1].value;
      if (!(value < entries_[child].value)) break;
      entries_[hole] = entries_[child];
    }
    entries_[hole] = {value, index};
  }

 private:
  Entry* entries_;
  size_t size_;
};

// The nearest samples so far in increasing order, kept without a branch. A key is a measure whose
// last bits give way to the sample's index, so the order of near ties is not to be trusted.
class Ranking {
 public:
  static constexpr bool kKeepsOrder = false;
  static constexpr size_t kMostSize = 128;

  explicit Ranking(size_t size)
      : pairs_((size + 1) / 2), last_pair_((size - 1) % pairs_), last_lane_((size - 1) / pairs_) {
    std::fill_n(keys_, pairs_, Pair{kNone, kNone});
  }
  double limit() const { return keys_[last_pair_][last_lane_]; }
  void offer(double value, uint32_t index) {
    // The addend keeps a key from being denormal.
    const uint64_t bits = bit_cast<uint64_t>(std::abs(value) + 1e-290);
    const double key = bit_cast<double>((bits & ~kIndexMask) | index);
    const Pair both{key, key};
    Pair before{0, keys_[pairs_ - 1][0]};
    for (size_t j = 0; j < pairs_; ++j) {
      const Pair current = keys_[j], moved = both > before ? both : before;
      keys_[j] = moved < current ? moved : current;
      before = current;
    }
  }
  bool is_full() const { return limit() < kNone; }
  uint32_t index_at(size_t rank) const {
    const bool lane = rank >= pairs_;
    return uint32_t(bit_cast<uint64_t>(double(keys_[rank - lane * pairs_][lane])) & kIndexMask);
  }

 private:
  typedef double Pair __attribute__((vector_size(16)));
  static constexpr uint64_t kIndexMask = kMaxColumns - 1;
  static constexpr double kNone = 1e300;

  // The first half of the ranks lies in lane 0, so a key's predecessor is in the pair before.
  Pair keys_[kMostSize / 2];
  size_t pairs_, last_pair_, last_lane_;
};

// Among many dimensions a walk visits most samples, and a scan of all is quicker.
class TreeStep : public Step {
 protected:
  TreeStep(Instruction& instruction, const Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        count_(instruction.formula.sample_count),
        tree_(instruction, blueprint.isa) {}

  // Tries `walk` on some of the samples themselves. The costs are about nanoseconds.
  template <class Walk>
  void choose_search(const Instruction& instruction, Isa isa, Walk walk) {
    constexpr size_t kTrials = 16;
    const auto features = double(operand_count_);
    double excess = -double(kTrials * count_) * (0.025 * features + 0.2);
    for (size_t trial = 0; trial < kTrials; ++trial) {
      const double* const row = tree_.samples() + count_ * trial / kTrials * operand_count_;
      const SearchTree::Effort effort = walk(tree_.query_for(row));
      excess += double(effort.nodes) * (2 * features + 10) +
                double(effort.samples) * (0.2 * features + 0.3);
    }
    if (excess > 0 && instruction.formula.measure == Measure::Squares &&
        Shortlist<double>::suits(tree_.samples(), count_, operand_count_))
      scan_.emplace(tree_.samples(), count_, operand_count_, false, isa);
  }

  std::tuple<double*, Shortlist<double>::Scratch> carve(Carver& carver, size_t rows) const {
    return {carver.take<double>(rows * operand_count_),
            scan_ ? scan_->carve(carver, rows) : Shortlist<double>::Scratch{}};
  }

  size_t count_;
  SearchTree tree_;
  std::optional<Shortlist<double>> scan_;
};

class Neighbors final : public TreeStep {
 public:
  Neighbors(Instruction& instruction, Blueprint& blueprint)
      : TreeStep(instruction, blueprint),
        wanted_(width_ / 2),
        listed_(std::min(wanted_ + 1, count_)) {
    std::vector<Entry> entries(listed_);
    size_t trials = 0, ties = 0;
    choose_search(instruction, blueprint.isa, [&](const SearchTree::Query& query) {
      const SearchTree::Effort effort = walk<false>(query, entries.data(), listed_);
      ++trials, ties += ends_in_tie(entries.data());
      return effort;
    });
    tries_ranking_ = listed_ <= Ranking::kMostSize && (tree_.has_balls() || 3 * ties <= trials);
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows), List::carve(carver, rows, listed_);
    return carver.used();
  }

  void run(const Block& block) const override {
    Carver carver(block.spare);
    const auto [rows, scratch] = carve(carver, block.count);
    List* const lists = List::carve(carver, block.count, listed_);
    to_rows(operands<double>(block), operand_count_, block.count, rows, operand_count_);
    if (scan_) scan_->find_nearest(rows, block.count, scratch, lists);
    // Any search finds the same neighbours, unless the next sample ties with the last of them.
    for (size_t i = 0; i < block.count; ++i) {
      const SearchTree::Query query = tree_.query_for(rows + i * operand_count_);
      Entry* const entries = lists[i].entries;
      const bool is_listed = scan_ || (tries_ranking_ && rank(query, entries));
      if (is_listed && !ends_in_tie(entries)) continue;
      if (tree_.has_balls())
        walk<true>(query, entries, wanted_);
      else
        walk<false>(query, entries, wanted_);
    }
    write_nearest(lists, block.count, wanted_, results<double>(block));
  }

 private:
  template <bool kByBalls>
  SearchTree::Effort walk(const SearchTree::Query& query, Entry* entries, size_t count) const {
    Heap heap(entries, count);
    const SearchTree::Effort effort = tree_.walk<kByBalls>(query, heap);
    std::sort(entries, entries + count, [](Entry a, Entry b) { return a.precedes(b); });
    return effort;
  }
  // False if the measures overflow.
  bool rank(const SearchTree::Query& query, Entry* entries) const {
    Ranking ranking(listed_);
    tree_.walk<false>(query, ranking);
    if (!ranking.is_full()) return false;
    List list{entries, listed_, 0};
    for (size_t i = 0; i < listed_; ++i)
      list.offer({tree_.measure(query, ranking.index_at(i)), ranking.index_at(i)});
    return true;
  }
  bool ends_in_tie(const Entry* entries) const {
    return listed_ > wanted_ &&
           !(entries[wanted_].value > entries[wanted_ - 1].value * (1 + kTie) + 1e-280);
  }

  size_t wanted_, listed_;
  bool tries_ranking_;  // which is wasted on a row with a tie
};

class Within final : public TreeStep {
 public:
  Within(Instruction& instruction, Blueprint& blueprint)
      : TreeStep(instruction, blueprint),
        result_(blueprint.program.sparse.at(instruction.first)),
        radius_(instruction.formula.radius) {
    // No two points of a sphere are farther apart than pi.
    const bool is_all = instruction.formula.measure == Measure::Haversine && radius_ > 3.14159;
    const double limit = tree_.reduced(radius_);
    inner_ = limit * (1 - kTie), outer_ = is_all ? kInfinity : limit * (1 + kTie);
    choose_search(instruction, blueprint.isa, [&](const SearchTree::Query& query) {
      return walk(query, [](double, uint32_t) {});
    });
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows);
    return carver.used();
  }

  void run(const Block& block) const override {
    Carver carver(block.spare);
    const auto [rows, scratch] = carve(carver, block.count);
    to_rows(operands<double>(block), operand_count_, block.count, rows, operand_count_);
    thread_local std::vector<std::vector<Entry>> storage;
    std::vector<Entry>* const scanned = text::with_room(storage, block.count);
    if (scan_) {
      for (size_t i = 0; i < block.count; ++i) scanned[i].clear();
      scan_->find_within(
          rows, block.count, outer_, scratch,
          [&](size_t i, double square, uint32_t index) { scanned[i].push_back({square, index}); });
    }
    SparseWriter<double> out(block, result_);
    for (size_t i = 0; i < block.count; ++i) {
      const SearchTree::Query query = tree_.query_for(rows + i * operand_count_);
      const auto keep = [&](double value, uint32_t index) {
        if (!(value < inner_ || (value <= outer_ && tree_.is_within(query, index, radius_))))
          return;
        const auto [columns, values] = out.room(1);
        *columns = index, *values = value;
        out.keep(1);
      };
      if (scan_)
        for (const Entry& entry : scanned[i]) keep(entry.value, entry.index);
      else
        walk(query, keep);
      out.end_row();
    }
  }

 private:
  template <class Offer>
  struct Visitor {
    static constexpr bool kKeepsOrder = true;
    double limit() const { return outer; }

    double outer;
    Offer offer;
  };

  template <class Offer>
  SearchTree::Effort walk(const SearchTree::Query& query, Offer offer) const {
    Visitor<Offer> visitor{outer_, offer};
    return tree_.walk<false>(query, visitor);
  }

  SparseValue result_;
  double radius_, inner_, outer_;  // only the tree can tell about a measure between these two
};

class Tally final : public Step {
 public:
  Tally(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        result_(blueprint.program.sparse.at(instruction.first)),
        labels_(std::move(instruction.places)),
        words_((result_.width + 63) / 64) {
    if (!labels_.empty()) operand_ = blueprint.program.sparse.at(instruction.operands[0]);
  }

  size_t spare_bytes(size_t) const override { return (words_ + result_.width) * sizeof(double); }

  void run(const Block& block) const override {
    // Only the totals that are marked hold a number, so a row need not clear the others.
    auto* const marks = reinterpret_cast<uint64_t*>(block.spare);
    auto* const totals = reinterpret_cast<double*>(marks + words_);
    const auto add = [&](uint64_t label, double weight) {
      if (label >= result_.width) return;
      const uint64_t bit = uint64_t(1) << label % 64;
      totals[label] = marks[label / 64] & bit ? totals[label] + weight : weight;
      marks[label / 64] |= bit;
    };
    SparseWriter<double> out(block, result_);
    for (size_t row = 0; row < block.count; ++row) {
      std::fill_n(marks, words_, 0);
      size_t count = operand_count_ / 2;
      if (labels_.empty()) {
        for (size_t k = 0; k < count; ++k)
          add(uint64_t(operands<int64_t>(block)[k][row]), operands<double>(block)[count + k][row]);
      } else {
        const SparseRows<double> in(block, operand_);
        count = in.size(row);
        for (int64_t k = in.offsets[row]; k < in.offsets[row + 1]; ++k)
          add(labels_[size_t(in.columns[k])], in.values[k]);
      }
      const auto [columns, values] = out.room(count);
      size_t size = 0;
      for (size_t word = 0; word < words_; ++word)
        for (uint64_t bits = marks[word]; bits; bits &= bits - 1, ++size) {
          columns[size] = int64_t(64 * word) + __builtin_ctzll(bits);
          values[size] = totals[columns[size]];
        }
      out.keep(size);
      out.end_row();
    }
  }

 private:
  SparseValue result_, operand_{};
  std::vector<uint32_t> labels_;  // of a sparse operand's columns
  size_t words_;
};

}  // namespace

std::unique_ptr<Step> make_neighbor_step(Instruction& instruction, Blueprint& blueprint) {
  if (instruction.opcode == Opcode::Neighbors)
    return std::make_unique<Neighbors>(instruction, blueprint);
  if (instruction.opcode == Opcode::Within) return std::make_unique<Within>(instruction, blueprint);
  return std::make_unique<Tally>(instruction, blueprint);
}

}  // namespace ortcy::rows
