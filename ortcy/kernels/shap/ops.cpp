// The operator behind Predictor.contributions. ortcy/_explain/trees.py writes its node.
#include "common/chunks.hpp"
#include "shap/explainer.hpp"
#include "trees/ops_stored.hpp"

namespace ortcy::shap {
namespace {

// Its nodes are made at run time and never saved, so their attributes are no stored format.
constexpr char kTransientDomain[] = "ortcy.transient";

template <class T>
std::vector<T> read_list(const KernelInfo& info, const char* name, size_t size) {
  const Tensor tensor = info.get<Tensor>(name);
  if (tensor.size() != size) fail(name, " has ", tensor.size(), " entries, and needs ", size);
  return {tensor.data<T>(), tensor.data<T>() + size};
}

std::vector<uint32_t> read_indices(const KernelInfo& info, const char* name, size_t limit) {
  std::vector<uint32_t> indices;
  for (const int64_t index : read_list<int64_t>(info, name, info.get<Tensor>(name).size())) {
    if (uint64_t(index) >= limit) fail(name, " has ", index, ", which is not below ", limit);
    indices.push_back(uint32_t(index));
  }
  return indices;
}

class Contributions {
 public:
  explicit Contributions(const KernelInfo& info)
      : columns_(size_t(info.get<int64_t>("columns"))), explainer_(read(info)) {}

  template <class T>
  void compute_on(const Context& context) const {
    const Tensor input = context.input(0);
    if (input.rank() < 1 || input.rank() > 2 || size_t(input.shape().back()) < min_columns_)
      fail("the trees need rows of at least ", min_columns_, " columns, and got the shape ",
           to_string(input.shape()));
    const size_t count = input.rank() == 2 ? size_t(input.shape()[0]) : 1;
    const size_t stride = size_t(input.shape().back()), width = columns_ + 1;
    const T* rows = input.data<T>();
    double* results =
        context.output<double>(0, {int64_t(count), int64_t(margins_), int64_t(width)});
    for_chunks(context, count, explainer_.block_rows(count), [&](size_t first, size_t size) {
      explainer_.explain(rows + first * stride, stride, size, results + first * margins_ * width);
    });
  }

 private:
  Explainer read(const KernelInfo& info) {
    if (columns_ > trees::kMaxEntries) fail("columns is out of range");
    const trees::TreeModel model = trees::read_stored(info, trees::Labels::None);
    const trees::Forest<double>& forest = model.ensemble.forest;
    const auto players = read_indices(info, "players", info.get<Tensor>("players").size());
    for (const int32_t feature : forest.features)
      min_columns_ = std::max(min_columns_, size_t(feature) + 1);
    if (min_columns_ > players.size()) fail("the trees read a column that has no player");
    Program program(forest, read_list<double>(info, "covers", forest.leaf_offsets.size() - 1),
                    players);

    const auto targets = read_indices(info, "margin_targets", program.targets.size());
    const auto factors = read_list<double>(info, "margin_factors", margins_ = targets.size());
    const auto addends = read_list<double>(info, "margin_addends", margins_);
    std::vector<Margin> margins;
    for (size_t i = 0; i < margins_; ++i) margins.push_back({targets[i], factors[i], addends[i]});

    const auto givers = read_indices(info, "portion_players", program.player_count);
    const auto takers = read_indices(info, "portion_columns", columns_);
    const auto parts = read_list<double>(info, "portion_parts", givers.size());
    if (takers.size() != givers.size()) fail("the lists of portions differ in length");
    std::vector<Portion> portions;
    for (size_t i = 0; i < parts.size(); ++i) portions.push_back({givers[i], takers[i], parts[i]});
    return {std::move(program), std::move(margins), std::move(portions), columns_, selected_isa()};
  }

  size_t columns_, min_columns_ = 0, margins_ = 0;
  Explainer explainer_;
};

template <class T>
struct ContributionsOf : Contributions {
  using Contributions::Contributions;
  void compute(const Context& context) const { compute_on<T>(context); }
};

const Family family([](OperatorTable& table) {
  table.add<ContributionsOf<float>>(kTransientDomain, "TreeContributions", {required<float>},
                                    {required<double>});
  table.add<ContributionsOf<double>>(kTransientDomain, "TreeContributions", {required<double>},
                                     {required<double>});
});

}  // namespace
}  // namespace ortcy::shap
