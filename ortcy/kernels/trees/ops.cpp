// The tree operators of the ai.ortcy domain. docs/formats.md describes their attributes, which
// come from a file and so are checked like any other input.
#include <numeric>

#include "trees/ops_common.hpp"

namespace ortcy::trees {
namespace {

constexpr int64_t kNewestFormat = 1;

template <class To, class From>
std::vector<To> converted(const char* name, const Tensor& tensor) {
  check_entry_count(name, tensor.size());
  const From* values = tensor.data<From>();
  if constexpr (std::is_integral_v<To>) {
    for (size_t i = 0; i < tensor.size(); ++i)
      if (int64_t(To(values[i])) != int64_t(values[i]))
        fail(name, "[", i, "] is ", int64_t(values[i]), ", which is out of range");
  }
  return std::vector<To>(values, values + tensor.size());
}

// The writer picks the narrowest type that holds the values. An absent array is empty.
template <class To>
std::vector<To> read_integers(const KernelInfo& info, const char* name) {
  const Tensor tensor = info.get(name, Tensor());
  if (!tensor) return {};
  if (tensor.type() == element_type<int8_t>) return converted<To, int8_t>(name, tensor);
  if (tensor.type() == element_type<int16_t>) return converted<To, int16_t>(name, tensor);
  if (tensor.type() == element_type<int32_t>) return converted<To, int32_t>(name, tensor);
  if (tensor.type() == element_type<int64_t>) return converted<To, int64_t>(name, tensor);
  fail(name, " must hold signed integers, not ", type_name(tensor.type()));
}

std::vector<double> read_reals(const KernelInfo& info, const char* name, bool& needs_double) {
  const Tensor tensor = info.get(name, Tensor());
  if (!tensor) return {};
  if (tensor.type() == element_type<float>) return converted<double, float>(name, tensor);
  if (tensor.type() != element_type<double>)
    fail(name, " must hold floats or doubles, not ", type_name(tensor.type()));
  needs_double = true;
  return converted<double, double>(name, tensor);
}

Ensemble read_stored(const KernelInfo& info) {
  read_format(info, kNewestFormat);
  Ensemble ensemble;
  Forest<double>& forest = ensemble.forest;
  forest.roots = read_integers<Link>(info, "roots");
  forest.features = read_integers<int32_t>(info, "features");
  forest.modes = read_integers<uint8_t>(info, "modes");
  forest.thresholds = read_reals(info, "thresholds", ensemble.needs_double);
  forest.true_children = read_integers<Link>(info, "true_children");
  forest.false_children = read_integers<Link>(info, "false_children");
  forest.members = read_reals(info, "members", ensemble.needs_double);
  forest.set_offsets = read_integers<uint32_t>(info, "set_offsets");
  if (forest.set_offsets.empty()) forest.set_offsets = {0};

  forest.leaf_weights = read_reals(info, "leaf_weights", ensemble.needs_double);
  const size_t weights = forest.leaf_weights.size();
  forest.target_count = checked_target_count(info.get<int64_t>("target_count"), weights);
  forest.leaf_targets = read_integers<int32_t>(info, "leaf_targets");
  if (forest.leaf_targets.empty()) forest.leaf_targets.resize(weights);
  forest.leaf_offsets = read_integers<uint32_t>(info, "leaf_offsets");
  if (forest.leaf_offsets.empty()) {
    forest.leaf_offsets.resize(weights + 1);
    std::iota(forest.leaf_offsets.begin(), forest.leaf_offsets.end(), 0);
  }

  Rules& rules = ensemble.rules;
  rules.aggregation = parse_aggregation("aggregate", info.get<std::string>("aggregate"));
  rules.transform = parse_transform("transform", info.get<std::string>("transform"));
  rules.base_values = read_reals(info, "base_values", ensemble.needs_double);
  return ensemble;
}

TreeModel read_regressor(const KernelInfo& info) {
  TreeModel model{read_stored(info)};
  validate(model.ensemble);
  return model;
}

template <class Label>
TreeModel read_classifier(const KernelInfo& info) {
  TreeModel model{read_stored(info)};
  Rules& rules = model.ensemble.rules;
  rules.decision = parse_decision("decision", info.get<std::string>("decision"));
  if (rules.decision == Decision::None) fail("a classifier cannot have decision NONE");
  if (rules.decision == Decision::Outlier) {
    rules.outlier_scale = info.get<float>("outlier_scale");
    rules.outlier_offset = info.get<float>("outlier_offset");
  }
  if constexpr (std::is_same_v<Label, std::string>) {
    model.string_labels = info.get<Tensor>("labels").strings();
    rules.labels.resize(model.string_labels.size());
    std::iota(rules.labels.begin(), rules.labels.end(), 0);
  } else {
    rules.labels = read_integers<int64_t>(info, "labels");
  }
  validate(model.ensemble);
  return model;
}

template <class Input>
void add_forms(OperatorTable& table, const OperatorTable::Arguments& inputs, const char* regressor,
               const char* classifier, const char* string_classifier) {
  table.add<TreeOperator<read_regressor, Input>>(kOrtcyDomain, regressor, inputs,
                                                 {required<float>});
  table.add<TreeOperator<read_classifier<int64_t>, Input>>(kOrtcyDomain, classifier, inputs,
                                                           {required<int64_t>, required<float>});
  table.add<TreeOperator<read_classifier<std::string>, Input>>(
      kOrtcyDomain, string_classifier, inputs, {required<std::string>, required<float>});
}

template <class Element>
void add_dense(OperatorTable& table) {
  add_forms<DenseRows<Element>>(table, {required<Element>}, "TreeRegressor", "TreeClassifier",
                                "TreeStringClassifier");
  if constexpr (std::is_floating_point_v<Element>)
    table.add<TreeOperator<read_regressor, DenseRows<Element>, Element>>(
        kOrtcyDomain, "TreeEnsemble", {required<Element>}, {required<Element>});
}

template <class Element>
void add_sparse(OperatorTable& table) {
  add_forms<CompressedRows<Element>>(
      table, {required<int64_t>, required<int64_t>, required<Element>, required<int64_t>},
      "SparseTreeRegressor", "SparseTreeClassifier", "SparseTreeStringClassifier");
}

const Family family([](OperatorTable& table) {
  add_dense<float>(table);
  add_dense<double>(table);
  add_dense<int32_t>(table);
  add_dense<int64_t>(table);
  add_sparse<float>(table);
  add_sparse<double>(table);
});

}  // namespace
}  // namespace ortcy::trees
