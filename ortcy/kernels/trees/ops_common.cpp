#include "trees/ops_common.hpp"

#include <algorithm>

#include "common/scratch.hpp"
#include "shortcut.h"
#include "sparse/ops_rows.hpp"

namespace ortcy::trees {

TreeKernel::TreeKernel(TreeModel model, AnyRows kind, ElementType score_type)
    : kind_(kind),
      score_type_(score_type),
      decision_(model.ensemble.rules.decision),
      string_labels_(std::move(model.string_labels)),
      scorer_(Scorer::create(std::move(model.ensemble), kind)) {
  if (string_labels_.size()) return;
  if (const auto* dense = std::get_if<DenseRows<float>>(&kind)) offer_direct_calls(*dense);
  if (const auto* dense = std::get_if<DenseRows<double>>(&kind)) offer_direct_calls(*dense);
  if (const auto* dense = std::get_if<DenseRows<int32_t>>(&kind)) offer_direct_calls(*dense);
  if (const auto* dense = std::get_if<DenseRows<int64_t>>(&kind)) offer_direct_calls(*dense);
}

template <class Element>
void TreeKernel::offer_direct_calls(DenseRows<Element>) const {
  OrtcyShortcut shortcut{};
  shortcut.input_type = element_type<Element>;
  shortcut.min_columns = scorer_->min_columns();
  shortcut.max_rows = scorer_->block_rows();
  const size_t scores = decision_ != Decision::None;
  shortcut.output_count = scores + 1;
  shortcut.output_types[0] = element_type<int64_t>;
  shortcut.output_columns[0] = decision_ == Decision::Outlier;
  shortcut.output_types[scores] = score_type_;
  shortcut.output_columns[scores] = scorer_->score_columns();
  shortcut.kernel = this;
  shortcut.run = [](const void* kernel, const void* input, size_t rows, size_t columns,
                    void* const* outputs) noexcept {
    const TreeKernel& self = *static_cast<const TreeKernel*>(kernel);
    const Scorer& scorer = *self.scorer_;
    if (rows == 0 || rows > scorer.block_rows() || columns < scorer.min_columns()) return 1;
    try {
      scorer.predict(DenseRows<Element>{static_cast<const Element*>(input), columns}, 0, rows,
                     self.decision_ == Decision::None ? self.answers_at(nullptr, outputs[0])
                                                      : self.answers_at(outputs[0], outputs[1]));
      return 0;
    } catch (...) {
      return 1;
    }
  };
  offer_shortcut(shortcut);
}

Answers TreeKernel::answers_at(void* labels, void* scores) const {
  const bool is_double = score_type_ == element_type<double>;
  return {static_cast<int64_t*>(labels), is_double ? nullptr : static_cast<float*>(scores),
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

  const int64_t rows = int64_t(batch.count);
  const size_t columns = scorer_->score_columns(), block_rows = scorer_->block_rows();
  void* labels = nullptr;
  OrtValue* strings = nullptr;
  if (decision_ != Decision::None) {
    const Shape shape = decision_ == Decision::Outlier ? Shape{rows, 1} : Shape{rows};
    if (string_labels_.size())
      strings = context.output_value(0, shape);
    else
      labels = context.output(0, shape);
  }
  void* const scores = context.output(decision_ != Decision::None, {rows, int64_t(columns)});
  if (rows && (!scores || (decision_ != Decision::None && !labels && !strings)))
    fail("the node must name all of its outputs");
  const Answers answers = answers_at(labels, scores);

  context.parallel_for((batch.count + block_rows - 1) / block_rows, [&](size_t block) {
    const size_t first = block * block_rows, count = std::min(block_rows, batch.count - first);
    Answers part = answers.from_row(first, columns);
    if (strings) part.labels = thread_scratch<Strings, int64_t>(count);
    scorer_->predict(batch.rows, first, count, part);
    for (size_t row = 0; strings && row < count; ++row) {
      const std::string_view label = string_labels_[size_t(part.labels[row])];
      char* buffer = nullptr;
      check(context.api(), context.api().GetResizedStringTensorElementBuffer(
                               strings, first + row, label.size(), &buffer));
      label.copy(buffer, label.size());
    }
  });
}

}  // namespace ortcy::trees
