#include "trees/ops_common.hpp"

#include "row_outputs.hpp"
#include "sparse/ops_rows.hpp"

namespace ortcy::trees {
namespace {

// The element of dense rows, or 0 for any other kind.
template <class Element>
int dense_type(DenseRows<Element>) {
  return element_type<Element>;
}
template <class Kind>
int dense_type(Kind) {
  return 0;
}

RowKernel::Output label_output(Decision decision, const Strings& texts) {
  RowKernel::Output output{texts.size() ? element_type<std::string> : element_type<int64_t>,
                           decision == Decision::Outlier ? Shape{-1, 1} : Shape{-1},
                           1,
                           {}};
  for (size_t i = 0; i < texts.size(); ++i) output.labels.emplace_back(texts[i]);
  return output;
}

}  // namespace

TreeKernel::TreeKernel(TreeModel model, AnyRows kind, ElementType score_type)
    : kind_(kind),
      score_type_(score_type),
      has_labels_(model.ensemble.rules.decision != Decision::None) {
  if (has_labels_)
    outputs.push_back(label_output(model.ensemble.rules.decision, model.string_labels));
  scorer_ = Scorer::create(std::move(model.ensemble), kind);
  const size_t columns = scorer_->score_columns();
  outputs.push_back({score_type, {-1, int64_t(columns)}, columns, {}});
  block_rows = scorer_->block_rows();
  vector_is_one_row = true;
  if (const int type = std::visit([](auto rows) { return dense_type(rows); }, kind)) {
    inputs.push_back({type, scorer_->min_columns(), SIZE_MAX});
    offer(*this);
  }
}

void TreeKernel::run_block(const Matrix* sources, size_t first, size_t count,
                           void* const* targets) const {
  scorer_->predict_matrix(sources[0], first, count, answers_at(targets));
}

Answers TreeKernel::answers_at(void* const* targets) const {
  const bool is_double = score_type_ == element_type<double>;
  void* const scores = targets[has_labels_];
  return {has_labels_ ? static_cast<int64_t*>(targets[0]) : nullptr,
          is_double ? nullptr : static_cast<float*>(scores),
          is_double ? static_cast<double*>(scores) : nullptr};
}

template <class Element>
TreeKernel::Batch TreeKernel::read_batch(const Context& context, DenseRows<Element>) {
  const Tensor input = context.input(0);
  if (input.rank() != 1 && input.rank() != 2)
    fail("the input must be a matrix or one row, but its shape is ", to_string(input.shape()));
  const size_t columns = size_t(input.shape().back());
  return {DenseRows<Element>{input.data<Element>(), columns},
          input.rank() == 1 ? 1 : size_t(input.shape()[0]), columns};
}

template <class Element>
TreeKernel::Batch TreeKernel::read_batch(const Context& context, CompressedRows<Element>) {
  const auto input = sparse::read_rows<Element>(context, 0);
  return {CompressedRows<Element>{input.offsets, input.columns, input.values}, input.rows,
          input.width};
}

TreeKernel::Batch TreeKernel::read_batch(const Context& context, sparse::Entries) {
  const Tensor input = context.input(0);
  const sparse::Entries entries = sparse::read_sorted(input.data<float>(), input.shape());
  return {entries, entries.rows, entries.columns};
}

void TreeKernel::compute(const Context& context) const {
  const Batch batch = std::visit([&](auto kind) { return read_batch(context, kind); }, kind_);
  if (batch.columns < scorer_->min_columns())
    fail("the trees read column ", scorer_->min_columns() - 1, ", but the input has only ",
         batch.columns, " columns");
  answer_rows(*this, context, batch.count, [&](size_t first, size_t count, void* const* targets) {
    scorer_->predict(batch.rows, first, count, answers_at(targets));
  });
}

}  // namespace ortcy::trees
