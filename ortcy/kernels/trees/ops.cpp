// The tree operators of the ai.ortcy domain.
#include "trees/ops_stored.hpp"

namespace ortcy::trees {
namespace {

constexpr int64_t kNewestFormat = 1;

template <Labels kLabels>
TreeModel read_node(const KernelInfo& info) {
  read_format(info, kNewestFormat);
  return read_stored(info, kLabels);
}

template <class Input>
void add_forms(OperatorTable& table, const OperatorTable::Arguments& inputs, const char* regressor,
               const char* classifier, const char* string_classifier) {
  table.add<TreeOperator<read_node<Labels::None>, Input>>(kOrtcyDomain, regressor, inputs,
                                                          {required<float>});
  table.add<TreeOperator<read_node<Labels::Integers>, Input>>(kOrtcyDomain, classifier, inputs,
                                                              {required<int64_t>, required<float>});
  table.add<TreeOperator<read_node<Labels::Strings>, Input>>(
      kOrtcyDomain, string_classifier, inputs, {required<std::string>, required<float>});
}

template <class Element>
void add_dense(OperatorTable& table) {
  add_forms<DenseRows<Element>>(table, {required<Element>}, "TreeRegressor", "TreeClassifier",
                                "TreeStringClassifier");
  if constexpr (std::is_floating_point_v<Element>)
    table.add<TreeOperator<read_node<Labels::None>, DenseRows<Element>, Element>>(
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
