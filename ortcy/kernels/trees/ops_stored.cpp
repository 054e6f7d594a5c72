#include "trees/ops_stored.hpp"

#include <numeric>

namespace ortcy::trees {
namespace {

template <class To, class From>
std::vector<To> converted(const std::string& name, const Tensor& tensor) {
  check_entry_count(name, tensor.size());
  const From* values = tensor.data<From>();
  if constexpr (std::is_integral_v<To> && (std::is_unsigned_v<To> || sizeof(To) < sizeof(From))) {
    for (size_t i = 0; i < tensor.size(); ++i)
      if (int64_t(To(values[i])) != int64_t(values[i]))
        fail(name, "[", i, "] is ", int64_t(values[i]), ", which is out of range");
  }
  return std::vector<To>(values, values + tensor.size());
}

// The writer picks the narrowest type that holds the values. An absent array is empty.
template <class To>
std::vector<To> read_integers(const KernelInfo& info, const std::string& name) {
  const Tensor tensor = info.get(name.c_str(), Tensor());
  if (!tensor) return {};
  if (tensor.type() == element_type<int8_t>) return converted<To, int8_t>(name, tensor);
  if (tensor.type() == element_type<int16_t>) return converted<To, int16_t>(name, tensor);
  if (tensor.type() == element_type<int32_t>) return converted<To, int32_t>(name, tensor);
  if (tensor.type() == element_type<int64_t>) return converted<To, int64_t>(name, tensor);
  fail(name, " must hold signed integers, not ", type_name(tensor.type()));
}

std::vector<double> read_reals(const KernelInfo& info, const std::string& name,
                               bool& needs_double) {
  const Tensor tensor = info.get(name.c_str(), Tensor());
  if (!tensor) return {};
  if (tensor.type() == element_type<float>) return converted<double, float>(name, tensor);
  if (tensor.type() != element_type<double>)
    fail(name, " must hold floats or doubles, not ", type_name(tensor.type()));
  needs_double = true;
  return converted<double, double>(name, tensor);
}

template <class T>
T read(const KernelInfo& info, const std::string& name) {
  return info.get<T>(name.c_str());
}

Ensemble read_forest(const KernelInfo& info, const std::string& prefix) {
  Ensemble ensemble;
  Forest<double>& forest = ensemble.forest;
  forest.roots = read_integers<Link>(info, prefix + "roots");
  forest.features = read_integers<int32_t>(info, prefix + "features");
  forest.modes = read_integers<uint8_t>(info, prefix + "modes");
  forest.thresholds = read_reals(info, prefix + "thresholds", ensemble.has_double_tests);
  forest.true_children = read_integers<Link>(info, prefix + "true_children");
  forest.false_children = read_integers<Link>(info, prefix + "false_children");
  forest.members = read_reals(info, prefix + "members", ensemble.has_double_tests);
  ensemble.needs_double = ensemble.has_double_tests;
  forest.set_offsets = read_integers<uint32_t>(info, prefix + "set_offsets");
  if (forest.set_offsets.empty()) forest.set_offsets = {0};

  forest.leaf_weights = read_reals(info, prefix + "leaf_weights", ensemble.needs_double);
  const size_t weights = forest.leaf_weights.size();
  forest.target_count = checked_target_count(read<int64_t>(info, prefix + "target_count"), weights);
  forest.leaf_targets = read_integers<int32_t>(info, prefix + "leaf_targets");
  if (forest.leaf_targets.empty()) forest.leaf_targets.resize(weights);
  forest.leaf_offsets = read_integers<uint32_t>(info, prefix + "leaf_offsets");
  if (forest.leaf_offsets.empty()) {
    forest.leaf_offsets.resize(weights + 1);
    std::iota(forest.leaf_offsets.begin(), forest.leaf_offsets.end(), 0);
  }

  Rules& rules = ensemble.rules;
  rules.aggregation = parse_aggregation("aggregate", read<std::string>(info, prefix + "aggregate"));
  rules.transform = parse_transform("transform", read<std::string>(info, prefix + "transform"));
  rules.base_values = read_reals(info, prefix + "base_values", ensemble.needs_double);
  ensemble.float_sums = info.find<int64_t>((prefix + "float_sums").c_str()).value_or(0) != 0;
  ensemble.narrows = info.find<int64_t>((prefix + "narrows").c_str()).value_or(0) != 0;
  return ensemble;
}

}  // namespace

TreeModel read_stored(const KernelInfo& info, Labels labels, const std::string& prefix) {
  TreeModel model{read_forest(info, prefix)};
  Rules& rules = model.ensemble.rules;
  if (labels != Labels::None) {
    rules.decision = parse_decision("decision", read<std::string>(info, prefix + "decision"));
    if (rules.decision == Decision::None) fail("a classifier cannot have decision NONE");
  }
  if (rules.decision == Decision::Outlier) {
    rules.outlier_scale = read<float>(info, prefix + "outlier_scale");
    rules.outlier_offset = read<float>(info, prefix + "outlier_offset");
  }
  if (labels == Labels::Integers) rules.labels = read_integers<int64_t>(info, prefix + "labels");
  if (labels == Labels::Strings) {
    model.string_labels = read<Tensor>(info, prefix + "labels").strings();
    rules.labels.resize(model.string_labels.size());
    std::iota(rules.labels.begin(), rules.labels.end(), 0);
  }
  validate(model.ensemble);
  return model;
}

}  // namespace ortcy::trees
