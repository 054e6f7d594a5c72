// Prepares the interventional game.
#include "shap/background.hpp"

#include "common/watch.hpp"
#include "shap/limits.hpp"
#include "shap/nodes.hpp"

namespace ortcy::shap {
namespace {

// A larger table misses the cache so often that the patterns are as quick.
constexpr uint32_t kMostTableBits = 9;
// The background is walked in blocks of this many rows.
constexpr size_t kLanes = 128;

// Collects the distinct masks at one leaf.
class PatternSet {
 public:
  PatternSet(size_t players, size_t most_count) : players_(players), words_(words_for(players)) {
    while (size_t(1) << (32 - shift_) < 2 * most_count) --shift_;
    buckets_.assign(size_t(1) << (32 - shift_), Split::kNone);
    buckets_[0] = 0;
    entries_.reserve(most_count * (words_ + 1));
    entries_.resize(words_ + 1);
  }

  // The words of `mask` lie kLanes apart. Gives its pattern.
  uint32_t add(const uint32_t* mask) {
    uint32_t hash = 0;
    for (size_t w = 0; w < words_; ++w) hash = (hash ^ hash >> 15 ^ mask[w * kLanes]) * 0x9E3779B1;
    size_t bucket = hash >> shift_;
    while (buckets_[bucket] != Split::kNone && !is_equal(buckets_[bucket], mask))
      bucket = (bucket + 1) & (buckets_.size() - 1);
    if (buckets_[bucket] == Split::kNone) {
      buckets_[bucket] = count_++;
      entries_.push_back(0);
      for (size_t w = 0; w < words_; ++w) entries_.push_back(mask[w * kLanes]);
    }
    ++entries_[buckets_[bucket] * (words_ + 1)];
    return buckets_[bucket];
  }

  void write(Patterns& patterns) const {
    const size_t groups = (count_ + 63) / 64;
    patterns.count = count_;
    patterns.entries = entries_;
    patterns.holders.resize(players_ * groups);
    for (size_t i = 0; i < count_; ++i) {
      uint32_t bits = 0;
      for (size_t w = 0; w < words_; ++w) {
        for (uint32_t word = entries_[i * (words_ + 1) + 1 + w]; word; word &= word - 1, ++bits)
          patterns.holders[(32 * w + __builtin_ctz(word)) * groups + i / 64] |= uint64_t(1)
                                                                                << i % 64;
      }
      patterns.most_bits = std::max(patterns.most_bits, bits);
    }
  }

 private:
  bool is_equal(size_t pattern, const uint32_t* mask) const {
    for (size_t w = 0; w < words_; ++w)
      if (entries_[pattern * (words_ + 1) + 1 + w] != mask[w * kLanes]) return false;
    return true;
  }

  size_t players_, words_;
  uint32_t count_ = 1, shift_ = 31;
  std::vector<uint32_t> buckets_, entries_;
};

class Builder {
 public:
  Builder(Background& game, const trees::Forest<double>& forest,
          const std::vector<uint32_t>& players, const BackgroundRows& rows)
      : game_(game),
        forest_(forest),
        players_(players),
        rows_(rows),
        nodes_(forest, {}),
        tests_(game.codes.learn(nodes_.questions)),
        bits_(game.accounts.player_count()),
        values_(nodes_.all.size()),
        matters_(nodes_.all.size()) {}

  void build() {
    for (size_t tree = 0; tree < nodes_.tree_count(); ++tree) {
      const size_t first = branches_.size();
      lay_out(nodes_.offsets[tree]);
      for (const auto& [target, weights] : nodes_.weights_by_target(forest_, tree))
        add_tree(tree, first, target, weights);
    }
    check_memory();
    find_patterns();
    find_means();
    if (!game_.accounts.has_pairs() && !rows_.takes_weights) add_tables();
    for (const std::vector<Split>& splits : game_.splits)
      for (const Split& split : splits)
        for (const uint32_t leaf : split.leaves)
          if (leaf != Split::kNone) game_.untabled_patterns += game_.patterns[leaf].count;
  }

 private:
  // What all targets share of a split.
  struct Branch {
    uint32_t node;
    Split split;
  };

  void lay_out(uint32_t root) {
    struct Visit {
      uint32_t node, slot, above;
    };
    std::vector<uint32_t> path;  // its players
    for (std::vector<Visit> pending{{root, 0, 0}}; !pending.empty();) {
      const auto [index, slot, above] = pending.back();
      pending.pop_back();
      const Node& node = nodes_.all[index];
      if (node.is_leaf()) continue;
      const uint32_t player = players_[nodes_.questions[node.question].column];
      path.resize(above);
      const uint32_t pairs = uint32_t(game_.pair_accounts.size());
      if (bits_[player] >= above || path[bits_[player]] != player) {
        for (size_t i = 0; game_.accounts.has_pairs() && i < above; ++i)
          game_.pair_accounts.push_back(game_.accounts.of_pair(path[i], player));
        bits_[player] = above;
        path.push_back(player);
      }
      Split split{tests_[node.question], player, slot, above, bits_[player]};
      split.pairs = pairs;
      branches_.push_back({index, split});
      game_.slot_count = std::max(game_.slot_count, size_t(split.child_slot()) + 2);
      game_.path_players = std::max(game_.path_players, path.size());
      for (const uint32_t side : {1, 0})
        pending.push_back({node.children[side], split.child_slot() + side, split.width()});
    }
  }

  // A constant changes no Shapley value. Without the median, floats keep the leaves' differences,
  // and most leaves of a classifier's forest drop out.
  void add_tree(size_t tree, size_t first_branch, int32_t target, const Nodes::Weights& weights) {
    const uint32_t root = nodes_.offsets[tree], end = nodes_.offsets[tree + 1];
    std::fill(values_.begin() + root, values_.begin() + end, 0);
    for (const auto& [leaf, weight] : weights) values_[leaf] += weight;
    std::vector<double> sorted;
    for (uint32_t i = root; i < end; ++i)
      if (nodes_.all[i].is_leaf()) sorted.push_back(values_[i]);
    std::nth_element(sorted.begin(), sorted.begin() + sorted.size() / 2, sorted.end());
    const double median = sorted[sorted.size() / 2];
    for (uint32_t i = end; i-- > root;) {
      const Node& node = nodes_.all[i];
      matters_[i] = node.is_leaf() ? values_[i] != median
                                   : matters_[node.children[0]] || matters_[node.children[1]];
    }
    for (size_t i = first_branch; i < branches_.size(); ++i) {
      auto [node, split] = branches_[i];
      if (!matters_[node]) continue;
      for (const int side : {0, 1}) {
        const uint32_t child = nodes_.all[node].children[side];
        if (!matters_[child]) continue;
        if (nodes_.all[child].is_leaf()) {
          split.leaves[side] = ~nodes_.all[child].link;
          split.values[side] = float((values_[child] - median) / double(rows_.count));
        } else {
          split.has_branches = true;
        }
      }
      check_branch_count(++split_total_);
      game_.splits[target].push_back(split);
    }
  }

  size_t most_patterns(const Split& split) const {
    return std::min(rows_.count + 1, size_t(1) << std::min(split.width(), 31u));
  }
  size_t block_count() const { return (rows_.count + kLanes - 1) / kLanes; }
  size_t block_masks() const { return game_.slot_count * words_for(game_.path_players) * kLanes; }

  void check_memory() const {
    double bytes = 4. * double(block_count()) *
                   (double(block_masks()) + double(game_.codes.source_count() * kLanes));
    for (const auto& [node, split] : branches_) {
      const size_t count = most_patterns(split);
      const size_t leaf_bytes = 4 * count * (words_for(split.width()) + 1) +
                                8 * ((count + 63) / 64) * split.width() +
                                4 * rows_.count * rows_.takes_weights;
      for (const uint32_t child : nodes_.all[node].children)
        if (nodes_.all[child].is_leaf()) bytes += double(leaf_bytes);
    }
    if (bytes > double(kMostBackgroundBytes))
      refuse("a background of ", rows_.count, " rows could take ", size_t(bytes) >> 20,
             " MB with these trees, and the limit is ", kMostBackgroundBytes >> 20,
             " MB; pass a sample of fewer rows");
  }

  void find_patterns() {
    const size_t block_codes = game_.codes.source_count() * kLanes, stride = players_.size();
    const size_t slot_size = block_masks() / game_.slot_count;
    // These are not the thread's scratch, which would keep their memory.
    struct alignas(64) Lanes {
      uint32_t words[kLanes];
    };
    std::vector<Lanes> memory(block_count() * (block_codes + block_masks()) / kLanes);
    uint32_t *codes = memory[0].words, *masks = codes + block_count() * block_codes;
    for (size_t first = 0; first < rows_.count; first += kLanes)
      game_.codes.encode(rows_.values + first * stride, stride,
                         std::min(kLanes, rows_.count - first), kLanes,
                         codes + first / kLanes * block_codes);
    for (const auto& [node, split] : branches_) {
      check_in();
      for (size_t i = 0; i < block_count(); ++i)
        game_.descend(split, {kLanes, codes + i * block_codes, nullptr}, masks + i * block_masks());
      for (const int side : {0, 1}) {
        const Node& child = nodes_.all[nodes_.all[node].children[side]];
        if (!child.is_leaf()) continue;
        Patterns& patterns = game_.patterns[~child.link];
        if (rows_.takes_weights) patterns.of_rows.resize(rows_.count);
        PatternSet set(split.width(), most_patterns(split));
        const uint32_t* leaf_masks = masks + (split.child_slot() + side) * slot_size;
        for (size_t row = 0; row < rows_.count; ++row) {
          const uint32_t pattern =
              set.add(leaf_masks + row / kLanes * block_masks() + row % kLanes);
          if (rows_.takes_weights) patterns.of_rows[row] = pattern;
        }
        set.write(patterns);
        game_.pattern_count = std::max(game_.pattern_count, size_t(patterns.count));
      }
    }
  }

  // The rows with the empty mask are those that reach a leaf.
  void find_means() {
    for (const Node& node : nodes_.all) {
      if (!node.is_leaf()) continue;
      const Patterns& patterns = game_.patterns[~node.link];
      const bool is_root = patterns.count == 0;
      const double share = is_root ? 1 : patterns.entries[0] / double(rows_.count);
      const uint32_t* bounds = &forest_.leaf_offsets[~node.link];
      for (uint32_t k = bounds[0]; k < bounds[1]; ++k)
        game_.means[forest_.leaf_targets[k]] += share * forest_.leaf_weights[k];
    }
  }

  // The smallest tables save the most for their size, so they come first.
  void add_tables() {
    size_t sizes[kMostTableBits] = {}, size = 0, bits = 0;
    for (const std::vector<Split>& splits : game_.splits)
      for (const Split& split : splits)
        if (split.has_leaves() && split.above < kMostTableBits)
          sizes[split.above] += split.table_size();
    while (bits < kMostTableBits && (size + sizes[bits]) * sizeof(float) <= kMostTableBytes)
      size += sizes[bits++];
    game_.tables.resize(size + kTablePadding);
    size_t offset = 0;
    for (std::vector<Split>& splits : game_.splits) {
      for (Split& split : splits) {
        if (!split.has_leaves() || split.above >= bits) continue;
        game_.tabulate(split, &game_.tables[offset]);
        split.table = uint32_t(offset);
        offset += split.table_size();
      }
    }
    for (const auto& [node, split] : branches_)
      for (const uint32_t child : nodes_.all[node].children)
        if (split.above < bits && nodes_.all[child].is_leaf())
          game_.patterns[~nodes_.all[child].link] = {};
  }

  Background& game_;
  const trees::Forest<double>& forest_;
  const std::vector<uint32_t>& players_;
  const BackgroundRows& rows_;
  const Nodes nodes_;
  const std::vector<Test> tests_;
  std::vector<Branch> branches_;  // tree by tree, in preorder
  std::vector<uint32_t> bits_;    // of each player, when it last joined a path
  std::vector<double> values_;    // of each leaf, for one target
  std::vector<bool> matters_;     // some leaf at or below the node differs from the median
  size_t split_total_ = 0;
};

}  // namespace

Background::Background(const trees::Forest<double>& forest, const std::vector<uint32_t>& players,
                       const BackgroundRows& rows, bool has_pairs, Isa chosen_isa)
    : Game(players, has_pairs, forest.target_count),
      isa(chosen_isa),
      splits(means.size()),
      patterns(forest.leaf_offsets.size() - 1) {
  weight_count = rows.takes_weights ? rows.count : 0;
  Builder(*this, forest, players, rows).build();
}

}  // namespace ortcy::shap
