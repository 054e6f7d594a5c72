#include "shap/program.hpp"

#include <map>

#include "common/refuse.hpp"
#include "shap/nodes.hpp"

namespace ortcy::shap {
namespace {

constexpr size_t kMostBranches = size_t(1) << 24;
// Enough to fill the strips of most levels, and few enough to stay in the cache for all points.
constexpr size_t kPackBranches = 1000;

class Builder {
 public:
  Builder(Program& program, const Nodes& nodes, const std::vector<uint32_t>& players)
      : program_(program),
        nodes_(nodes),
        players_(players),
        tests_(program.codes.learn(nodes.questions)),
        means_(nodes.all.size()),
        is_flat_(nodes.all.size()),
        latest_(program.player_count) {}

  void add_tree(const trees::Forest<double>& forest, uint32_t root, uint32_t end) {
    std::map<int32_t, std::vector<std::pair<uint32_t, double>>> by_target;
    for (uint32_t i = root; i < end; ++i) {
      if (!nodes_.all[i].is_leaf()) continue;
      const uint32_t* bounds = &forest.leaf_offsets[~nodes_.all[i].link];
      for (uint32_t k = bounds[0]; k < bounds[1]; ++k)
        by_target[forest.leaf_targets[k]].push_back({i, forest.leaf_weights[k]});
    }
    for (const auto& [target, weights] : by_target) {
      std::fill(means_.begin() + root, means_.begin() + end, 0);
      for (const auto& [leaf, weight] : weights) {
        if (!std::isfinite(weight)) refuse("a leaf has the value ", weight);
        means_[leaf] += weight;
      }
      find_means(root, end);
      program_.targets[target].mean += means_[root];
      if (!is_flat_[root]) lay_out(root, target);
    }
  }

 private:
  // Of a player on the present path.
  struct LastTest {
    uint32_t slot = kNoEarlierTest;
    double prior = 1;
  };
  struct Visit {
    uint32_t node, branch, next_side;
    LastTest before;
    size_t players;  // on the path, with this branch's own
  };

  void find_means(uint32_t root, uint32_t end) {
    for (uint32_t i = end; i-- > root;) {
      const Node& node = nodes_.all[i];
      is_flat_[i] = true;
      if (node.is_leaf()) continue;
      const auto [a, b] = node.children;
      is_flat_[i] = is_flat_[a] && is_flat_[b] && means_[a] == means_[b];
      means_[i] = means_[b] + nodes_.share(node) * (means_[a] - means_[b]);
    }
  }

  Branch branch_of(const Node& node, uint32_t slot, double mean) const {
    Branch branch{};
    branch.test = tests_[node.question];
    branch.player = players_[nodes_.questions[node.question].column];
    branch.slot = slot;
    branch.earlier = latest_[branch.player].slot;
    branch.prior = float(latest_[branch.player].prior);
    branch.share = float(nodes_.share(node));
    for (const int side : {0, 1}) {
      branch.is_leaf[side] = is_flat_[node.children[side]];
      if (branch.is_leaf[side]) branch.leaves[side] = float(means_[node.children[side]] - mean);
    }
    return branch;
  }

  void lay_out(uint32_t root, int32_t target) {
    std::vector<Branch> branches;
    size_t closed = 0, most_players = 0, slots = 0;
    std::vector<Visit> path;
    const auto enter = [&](uint32_t node, uint32_t slot, size_t players) {
      if (++branch_total_ > kMostBranches)
        refuse("its trees have over ", kMostBranches, " branches, counted once for each output");
      const Branch branch = branch_of(nodes_.all[node], slot, means_[root]);
      players += branch.earlier == kNoEarlierTest;
      path.push_back({node, uint32_t(branches.size()), 0, latest_[branch.player], players});
      branches.push_back(branch);
      most_players = std::max(most_players, players);
      slots = std::max(slots, size_t(branch.child_slot()) + 2);
    };
    for (enter(root, 0, 0); !path.empty();) {
      const Visit visit = path.back();
      const uint32_t side = path.back().next_side++;
      const Branch& branch = branches[visit.branch];
      if (side == 2) {
        latest_[branch.player] = visit.before;
        branches[closed++].closes = visit.branch;
        path.pop_back();
      } else if (!branch.is_leaf[side]) {
        const Node& node = nodes_.all[visit.node];
        const double share = side ? 1 - nodes_.share(node) : nodes_.share(node);
        latest_[branch.player] = {branch.child_slot() + side, visit.before.prior * share};
        enter(node.children[side], branch.child_slot() + side, visit.players);
      }
    }
    const uint32_t rule = rule_with(points_for(most_players));
    program_.slot_count = std::max(program_.slot_count, slots);
    program_.slot_points =
        std::max(program_.slot_points, slots * program_.rules[rule].points.size());
    add_to_pack(branches, target, rule);
  }

  void add_to_pack(const std::vector<Branch>& tree, int32_t target, uint32_t rule) {
    std::vector<Pack>& packs = program_.targets[target].packs;
    const auto [open, is_new] = open_packs_.try_emplace({target, rule});
    if (is_new || packs[open->second].branches.size() >= kPackBranches) {
      open->second = packs.size();
      packs.push_back({rule});
    }
    std::vector<Branch>& branches = packs[open->second].branches;
    const uint32_t first = uint32_t(branches.size());
    for (const Branch& branch : tree) branches.emplace_back(branch).closes += first;
  }

  uint32_t rule_with(size_t points) {
    const auto [entry, is_new] = rules_.try_emplace(points, uint32_t(program_.rules.size()));
    if (is_new) program_.rules.emplace_back(points);
    return entry->second;
  }

  Program& program_;
  const Nodes& nodes_;
  const std::vector<uint32_t>& players_;
  const std::vector<Test> tests_;
  std::vector<double> means_;
  std::vector<bool> is_flat_;  // all leaves below have one value
  std::vector<LastTest> latest_;
  std::map<size_t, uint32_t> rules_;
  std::map<std::pair<int32_t, uint32_t>, size_t> open_packs_;  // by target and rule
  size_t branch_total_ = 0;
};

}  // namespace

Program::Program(const trees::Forest<double>& forest, const std::vector<double>& covers,
                 const std::vector<uint32_t>& players)
    : targets(size_t(forest.target_count)) {
  for (const uint32_t player : players) player_count = std::max(player_count, size_t(player) + 1);
  const Nodes nodes(forest, covers);
  Builder builder(*this, nodes, players);
  for (size_t tree = 0; tree + 1 < nodes.offsets.size(); ++tree)
    builder.add_tree(forest, nodes.offsets[tree], nodes.offsets[tree + 1]);
  for (Target& target : targets) {
    for (Pack& pack : target.packs) {
      pack.tree_count = add_strips(pack.branches, pack.strips, pack.terms);
      pack.branches.shrink_to_fit();
      pack.strips.shrink_to_fit();
    }
  }
}

}  // namespace ortcy::shap
