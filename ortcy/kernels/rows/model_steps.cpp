// Products and forests. Both take whole rows, from the block's columns or straight from an input.
#include "common/refuse.hpp"
#include "rows/product.hpp"
#include "rows/row_operands.hpp"
#include "rows/sparse_rows.hpp"

namespace ortcy::rows {
namespace {

template <class T>
class ModelStep : public Step {
 protected:
  ModelStep(const Instruction& instruction, const Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        reads_input_(instruction.reads_input()),
        input_(instruction.variant - 1) {
    for (const ColumnId operand : instruction.operands)
      features_ += blueprint.program.kinds[operand] == kKind<T>;
    row_ = {row_places(), features_, blueprint.isa};
    if (reads_input_) features_ = blueprint.program.inputs[input_].width;
  }

  // `count` rows from row `begin` of the block, which are copied to `spare` if need be.
  DenseBlock<T> rows_of(const Block& block, size_t begin, size_t count, T* spare) const {
    if (reads_input_) {
      const Matrix& source = block.sources[input_];
      const DenseBlock<T> rows = rows_in_place<T>(source, block.first + begin);
      if (rows.values) return rows;
      read_rows(source, block.first + begin, count, features_, spare);
    } else if (block.is_one_row()) {
      return {row_.read(block.memory, spare), features_};
    } else {
      to_rows(operands<T>(block).below(begin), features_, count, spare, features_);
    }
    return {spare, features_};
  }

  bool reads_input_;
  RowOperands<T> row_;
  size_t input_, features_ = 0;
};

template <class T>
class ProductStep final : public ModelStep<T> {
 public:
  ProductStep(Instruction& instruction, Blueprint& blueprint)
      : ModelStep<T>(instruction, blueprint),
        product_(product_for(instruction, blueprint)),
        rows_at_once_(std::clamp<size_t>(kTileBytes / bytes_a_row() / 6, 1, 16) * 6) {}

  size_t spare_bytes(size_t rows) const override {
    return std::min(rows, rows_at_once_) * bytes_a_row();
  }

  // The sums go straight to where the next step reads them.
  void run_by_row(Block block, size_t count, size_t pitch) const override {
    if (!is_plain(block) || count > rows_at_once_) return Step::run_by_row(block, count, pitch);
    const size_t step = pitch / sizeof(T), features = this->features_;
    T* const spare = reinterpret_cast<T*>(block.spare);
    DenseBlock<T> rows{spare, features};
    if (this->reads_input_)
      rows = this->rows_of(block, 0, count, spare);
    else if (this->row_.is_contiguous())
      rows = {this->row_.read(block.memory, spare), step};
    else
      for (size_t i = 0; i < count; ++i)
        this->row_.read(block.memory + i * pitch, spare + i * features);
    T* const sums = this->template results<T>(block)[0];
    product_->multiply(rows.values, rows.stride, count, sums, step);
    product_->add_bias(count, sums, step);
  }

  void run(const Block& block) const override {
    if (block.is_one_row() && is_plain(block)) return run_by_row(block, 1, kPadding);
    const size_t step = product_->step(), codes = this->reads_input_ ? 0 : this->features_;
    for (size_t begin = 0; begin < block.count; begin += rows_at_once_) {
      const size_t count = std::min(rows_at_once_, block.count - begin);
      T* const sums = reinterpret_cast<T*>(block.spare);
      T* const spare = sums + count * step;
      if (this->reads_input_ && block.sources[this->input_].is_sparse()) {
        for (size_t i = 0; i < count; ++i)
          multiply_sparse(block.sources[this->input_], block.first + begin + i, spare,
                          sums + i * step);
      } else {
        const DenseBlock<T> rows = this->rows_of(block, begin, count, spare);
        product_->multiply(rows.values, rows.stride, count, sums, step);
      }
      product_->add_tables(this->template operands<int32_t>(block).from(codes).below(begin), count,
                           sums);
      product_->add_bias(count, sums, step);
      to_columns(sums, step, this->width_, count, this->template results<T>(block).below(begin));
    }
  }

 private:
  static constexpr size_t kTileBytes = size_t(1) << 20;

  // Whether it has no codes, and its rows are dense.
  bool is_plain(const Block& block) const {
    return this->reads_input_ ? !block.sources[this->input_].is_sparse()
                              : this->features_ == this->operand_count_;
  }

  std::shared_ptr<const Product<T>> product_for(Instruction& instruction,
                                                const Blueprint& blueprint) const {
    if (instruction.opcode == Opcode::TiedProduct)
      return static_cast<const ProductStep&>(*(*blueprint.earlier)[instruction.variant]).product_;
    return std::make_shared<Product<T>>(instruction.take_numbers<T>().data(), this->features_,
                                        this->width_, categories_of(instruction, blueprint.program),
                                        blueprint.isa);
  }

  static std::vector<size_t> categories_of(const Instruction& instruction, const Program& program) {
    std::vector<size_t> counts;
    for (const ColumnId operand : instruction.operands)
      if (program.kinds[operand] == Kind::Code) counts.push_back(program.categories[operand]);
    return counts;
  }
  size_t bytes_a_row() const { return (this->features_ + product_->step()) * sizeof(T); }

  void multiply_sparse(const Matrix& source, size_t row, T* values, T* sums) const {
    if (source.absent_is_missing) refuse("a product cannot skip missing entries");
    const auto begin = size_t(source.offsets[row]), count = size_t(source.offsets[row + 1]) - begin;
    read_column(source.first, begin, count, values);
    product_->multiply_sparse(values, source.indices + begin, count, sums);
  }

  std::shared_ptr<const Product<T>> product_;
  size_t rows_at_once_;
};

template <class T>
class ForestStep final : public ModelStep<T> {
 public:
  ForestStep(Instruction& instruction, Blueprint& blueprint)
      : ModelStep<T>(instruction, blueprint),
        sparse_(sparse_operand(instruction, blueprint.program)),
        absent_is_missing_(instruction.absent_is_missing),
        has_label_(blueprint.program.kinds[instruction.first] == Kind::Code),
        gives_doubles_(blueprint.program.kinds[instruction.first + has_label_] == Kind::Double),
        scorer_(blueprint.program.forests[blueprint.next_forest++].take_scorer(
            std::is_same_v<T, double>)) {}

  size_t spare_bytes(size_t rows) const override {
    const size_t copied = this->reads_input_ ? 0 : this->features_;
    return std::min(rows, scorer_->block_rows()) * (this->width_ + 1 + copied) * sizeof(double);
  }

  void run(const Block& block) const override {
    for (size_t begin = 0; begin < block.count; begin += scorer_->block_rows()) {
      const size_t count = std::min(scorer_->block_rows(), block.count - begin);
      gives_doubles_ ? score<double>(block, begin, count) : score<float>(block, begin, count);
    }
  }

 private:
  static std::optional<SparseValue> sparse_operand(const Instruction& forest,
                                                   const Program& program) {
    if (forest.operands.empty() || program.kinds[forest.operands[0]] != Kind::Sparse) return {};
    return program.sparse.at(forest.operands[0]);
  }

  template <class Score>
  void score(const Block& block, size_t begin, size_t count) const {
    const size_t columns = this->width_ - has_label_;
    auto* const labels = reinterpret_cast<int64_t*>(block.spare);
    auto* const scores = reinterpret_cast<Score*>(labels + count);
    trees::Answers answers{has_label_ ? labels : nullptr};
    if constexpr (std::is_same_v<Score, float>)
      answers.floats = scores;
    else
      answers.doubles = scores;

    if (this->reads_input_) {
      scorer_->predict_matrix(block.sources[this->input_], block.first + begin, count, answers);
    } else if (sparse_) {
      const SparseRows<T> rows(block, *sparse_);
      scorer_->predict_matrix(rows.as_matrix(sparse_->width, absent_is_missing_), begin, count,
                              answers);
    } else {
      T* const spare = reinterpret_cast<T*>(labels + count * (columns + 1));
      const DenseBlock<T> rows = this->rows_of(block, begin, count, spare);
      scorer_->predict(trees::DenseRows<T>{rows.values, rows.stride}, 0, count, answers);
    }
    if (has_label_) std::copy_n(labels, count, this->template results<int32_t>(block)[0] + begin);
    to_columns(scores, columns, columns, count,
               this->template results<Score>(block).from(has_label_).below(begin));
  }

  std::optional<SparseValue> sparse_;
  bool absent_is_missing_, has_label_, gives_doubles_;
  std::shared_ptr<const trees::Scorer> scorer_;
};

}  // namespace

std::unique_ptr<Step> make_model_step(Instruction& instruction, Blueprint& blueprint) {
  return instruction.opcode != Opcode::Forest
             ? make_typed<ProductStep, float, double>(instruction, blueprint)
             : make_typed<ForestStep, float, double>(instruction, blueprint);
}

}  // namespace ortcy::rows
