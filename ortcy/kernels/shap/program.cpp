#include "shap/program.hpp"

#include <map>

#include "shap/limits.hpp"
#include "shap/nodes.hpp"

namespace ortcy::shap {
namespace {

// Enough to fill the strips of most levels, and few enough to stay in the cache for all points.
constexpr size_t kPackBranches = 1000;
// A table may have this many entries for each branch of its tree. Filling one costs as much as a
// row does, so their number is bounded too.
constexpr size_t kEntriesForBranch = 8, kMostTableTests = 10;

// Appends the item if the list lacks it.
template <class T>
uint32_t index_in(std::vector<T>& list, const T& item) {
  const size_t index = size_t(std::find(list.begin(), list.end(), item) - list.begin());
  if (index == list.size()) list.push_back(item);
  return uint32_t(index);
}

class Builder {
 public:
  Builder(Program& program, const Nodes& nodes, const std::vector<uint32_t>& players)
      : program_(program),
        nodes_(nodes),
        players_(players),
        tests_(program.codes.learn(nodes.questions)),
        means_(nodes.all.size()),
        is_flat_(nodes.all.size()),
        latest_(program.accounts.player_count()) {}

  void add_tree(const trees::Forest<double>& forest, size_t tree) {
    const uint32_t root = nodes_.offsets[tree], end = nodes_.offsets[tree + 1];
    for (const auto& [target, weights] : nodes_.weights_by_target(forest, tree)) {
      std::fill(means_.begin() + root, means_.begin() + end, 0);
      for (const auto& [leaf, weight] : weights) means_[leaf] += weight;
      find_means(root, end);
      program_.means[target] += means_[root];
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
    Pack tree{};
    std::vector<Branch>& branches = tree.branches;
    size_t closed = 0, most_players = 0, slots = 0;
    std::vector<Visit> path;
    std::vector<uint32_t> players;  // on the path
    const auto enter = [&](uint32_t node, uint32_t slot) {
      check_branch_count(++branch_total_);
      const Branch branch = branch_of(nodes_.all[node], slot, means_[root]);
      if (branch.earlier == kNoEarlierTest) players.push_back(branch.player);
      path.push_back({node, uint32_t(branches.size()), 0, latest_[branch.player]});
      branches.push_back(branch);
      most_players = std::max(most_players, players.size());
      slots = std::max(slots, size_t(branch.child_slot()) + 2);
    };
    for (enter(root, 0); !path.empty();) {
      const Visit visit = path.back();
      const uint32_t side = path.back().next_side++;
      const Branch& branch = branches[visit.branch];
      if (side == 2) {
        latest_[branch.player] = visit.before;
        branches[closed++].closes = visit.branch;
        path.pop_back();
        if (branch.earlier == kNoEarlierTest) players.pop_back();
        if (program_.accounts.has_pairs()) add_partners(branch.player, players, tree.partners);
      } else if (!branch.is_leaf[side]) {
        const Node& node = nodes_.all[visit.node];
        const double share = side ? 1 - nodes_.share(node) : nodes_.share(node);
        latest_[branch.player] = {branch.child_slot() + side, visit.before.prior * share};
        enter(node.children[side], branch.child_slot() + side);
      }
    }
    tree.rule = rule_with(points_for(most_players));
    program_.slot_count = std::max(program_.slot_count, slots);
    program_.slot_points =
        std::max(program_.slot_points, slots * program_.rules[tree.rule].points.size());
    if (program_.accounts.has_pairs() || !add_as_table(tree, target)) add_to_pack(tree, target);
  }

  void add_partners(uint32_t player, const std::vector<uint32_t>& path,
                    std::vector<Partner>& list) {
    for (const uint32_t other : path)
      if (other != player)
        list.push_back({latest_[other].slot, program_.accounts.of_pair(player, other)});
    list.push_back({kNoEarlierTest, 0});
  }

  bool add_as_table(const Pack& tree, int32_t target) {
    Table table;
    Pack renumbered{tree.rule};
    for (Branch branch : tree.branches) {
      branch.test = {index_in(table.tests, branch.test), 1, 0};
      branch.player = index_in(table.players, branch.player);
      if (table.tests.size() > kMostTableTests) return false;
      renumbered.branches.push_back(branch);
    }
    // With no test that repeats, a walk of one row is quicker, for it has many trees in a vector.
    const size_t entries = size_t(1) << table.tests.size(), count = tree.branches.size();
    const size_t size = entries * table.players.size() + kTablePadding;
    if (count == table.tests.size() || entries > kEntriesForBranch * count ||
        table_bytes_ + size * sizeof(float) > kMostTableBytes)
      return false;
    table_bytes_ += size * sizeof(float);
    table.values.resize(size);
    program_.tabulate(renumbered, table);
    program_.targets[target].tables.push_back(std::move(table));
    return true;
  }

  void add_to_pack(const Pack& tree, int32_t target) {
    std::vector<Pack>& packs = program_.targets[target].packs;
    const auto [open, is_new] = open_packs_.try_emplace({target, tree.rule});
    if (is_new || packs[open->second].branches.size() >= kPackBranches) {
      open->second = packs.size();
      packs.push_back({tree.rule});
    }
    Pack& pack = packs[open->second];
    const uint32_t first = uint32_t(pack.branches.size());
    for (const Branch& branch : tree.branches) pack.branches.emplace_back(branch).closes += first;
    pack.partners.insert(pack.partners.end(), tree.partners.begin(), tree.partners.end());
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
  size_t branch_total_ = 0, table_bytes_ = 0;
};

}  // namespace

Program::Program(const trees::Forest<double>& forest, const std::vector<double>& covers,
                 const std::vector<uint32_t>& players, bool has_pairs, Isa chosen_isa)
    : Game(players, has_pairs, forest.target_count), isa(chosen_isa), targets(means.size()) {
  const Nodes nodes(forest, covers);
  Builder builder(*this, nodes, players);
  for (size_t tree = 0; tree < nodes.tree_count(); ++tree) builder.add_tree(forest, tree);
  if (has_pairs && tile_bytes() > kMostScratchBytes)
    refuse("its trees are so deep that interactions would take over ", kMostScratchBytes >> 20,
           " MB for each thread; ask for contributions instead");
  for (Target& target : targets) {
    for (Pack& pack : target.packs) {
      // Interactions have no walk of one row.
      if (!has_pairs) pack.tree_count = add_strips(pack.branches, pack.strips, pack.terms);
      pack.branches.shrink_to_fit();
      pack.strips.shrink_to_fit();
    }
  }
}

}  // namespace ortcy::shap
