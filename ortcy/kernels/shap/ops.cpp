// The operator behind contributions and interactions. ortcy/_explain/trees.py writes its node.
#include "common/scratch.hpp"
#include "row_outputs.hpp"
#include "shap/background.hpp"
#include "shap/explainer.hpp"
#include "shap/program.hpp"
#include "trees/ops_stored.hpp"

namespace ortcy::shap {
namespace {

// Its nodes are made at run time and never saved, so their attributes are no stored format.
constexpr char kTransientDomain[] = "ai.ortcy.transient";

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

std::unique_ptr<Game> read_game(const KernelInfo& info) {
  const trees::TreeModel model = trees::read_stored(info, trees::Labels::None);
  const trees::Forest<double>& forest = model.ensemble.forest;
  const auto players = read_indices(info, "players", info.get<Tensor>("players").size());
  for (const int32_t feature : forest.features)
    if (size_t(feature) >= players.size()) fail("the trees read a feature that has no player");
  const bool has_pairs = info.get<int64_t>("has_pairs", 0);
  const bool takes_weights = info.get<int64_t>("takes_weights", 0);
  const std::optional<Tensor> background = info.find<Tensor>("background");
  if (background && (background->rank() != 2 || background->shape()[0] < 1 ||
                     size_t(background->shape()[1]) != players.size()))
    fail("the background needs at least one row, and a column for each feature");
  if (background) {
    const BackgroundRows rows{background->data<double>(), size_t(background->shape()[0]),
                              takes_weights};
    return std::make_unique<Background>(forest, players, rows, has_pairs, selected_isa());
  }
  const auto covers = read_list<double>(info, "covers", forest.leaf_offsets.size() - 1);
  return std::make_unique<Program>(forest, covers, players, has_pairs, selected_isa());
}

Explainer read_explainer(const KernelInfo& info) {
  const size_t columns = size_t(info.get<int64_t>("columns"));
  if (columns > trees::kMaxEntries) fail("columns is out of range");
  std::unique_ptr<Game> game = read_game(info);

  const auto targets = read_indices(info, "margin_targets", game->means.size());
  const auto factors = read_list<double>(info, "margin_factors", targets.size());
  const auto addends = read_list<double>(info, "margin_addends", targets.size());
  std::vector<Margin> margins;
  for (size_t i = 0; i < targets.size(); ++i)
    margins.push_back({targets[i], factors[i], addends[i]});

  std::vector<std::vector<Portion>> portions(game->accounts.player_count());
  const auto givers = read_indices(info, "portion_players", portions.size());
  const auto takers = read_indices(info, "portion_columns", columns);
  const auto parts = read_list<double>(info, "portion_parts", givers.size());
  if (takers.size() != givers.size()) fail("the lists of portions differ in length");
  for (size_t i = 0; i < parts.size(); ++i) portions[givers[i]].push_back({takers[i], parts[i]});
  return {std::move(game), std::move(margins), std::move(portions), columns};
}

struct RowScratch;

template <class T>
class Contributions : public RowKernel {
 public:
  explicit Contributions(const KernelInfo& info) : explainer_(read_explainer(info)) {
    inputs.push_back({element_type<T>, explainer_.row_size(), SIZE_MAX});
    const size_t margins = explainer_.margin_count(), size = explainer_.margin_size();
    outputs.push_back(
        {element_type<double>, {-1, int64_t(margins), int64_t(size)}, margins * size, {}});
    block_rows = explainer_.block_rows();
    vector_is_one_row = true;
    offer(*this);
  }

  void compute(const Context& context) const {
    const Tensor input = context.input(0);
    if (input.rank() < 1 || input.rank() > 2 || size_t(input.shape().back()) < width())
      fail("the trees need rows of at least ", width(), " columns, and got the shape ",
           to_string(input.shape()));
    const size_t rows = input.rank() == 2 ? size_t(input.shape()[0]) : 1;
    const size_t stride = size_t(input.shape().back());
    const T* values = input.data<T>();
    answer_rows(*this, context, rows, [&](size_t first, size_t count, void* const* targets) {
      explainer_.explain(values + first * stride, stride, count, static_cast<double*>(targets[0]));
    });
  }

  void run_block(const Matrix* sources, size_t first, size_t count,
                 void* const* targets) const override {
    if (sources->is_sparse()) fail("the trees need a dense matrix");
    T* rows = thread_scratch<RowScratch, T>(count * width());
    check_range<T>(*sources, first, count);
    read_rows(*sources, first, count, width(), rows);
    explainer_.explain(rows, width(), count, static_cast<double*>(targets[0]));
  }

 private:
  size_t width() const { return inputs[0].min_width; }

  Explainer explainer_;
};

const Family family([](OperatorTable& table) {
  table.add<Contributions<float>>(kTransientDomain, "TreeContributions", {required<float>},
                                  {required<double>});
  table.add<Contributions<double>>(kTransientDomain, "TreeContributions", {required<double>},
                                   {required<double>});
});

}  // namespace
}  // namespace ortcy::shap
