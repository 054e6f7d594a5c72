// The steps that compute on sparse values. Each takes time in proportion to the entries, unless it
// writes dense rows.
#include <limits>
#include <type_traits>

#include "common/refuse.hpp"
#include "rows/loops.hpp"
#include "rows/sparse_rows.hpp"

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/sparse.inl"
#include "common/per_isa.hpp"

// A step whose first operand is sparse.
template <class T>
class SparseStep : public Step {
 protected:
  SparseStep(const Instruction& instruction, const Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        operand_(blueprint.program.sparse.at(instruction.operands[0])) {}

  SparseRows<T> rows_of(const Block& block) const { return {block, operand_}; }

  SparseValue operand_;
};

template <class T>
class SparseCast final : public SparseStep<std::conditional_t<sizeof(T) == 4, double, float>> {
 public:
  SparseCast(Instruction& instruction, Blueprint& blueprint)
      : SparseCast::SparseStep(instruction, blueprint),
        result_(blueprint.program.sparse.at(instruction.first)) {}

  void run(const Block& block) const override {
    const auto in = this->rows_of(block);
    const auto count = size_t(in.offsets[block.count]);
    std::copy_n(in.values, count, block.sparse[result_.index].template values<T>(count));
  }

 private:
  SparseValue result_;
};

template <class T>
class SparseMap final : public Step {
 public:
  SparseMap(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        result_(blueprint.program.sparse.at(instruction.first)),
        operation_(instruction.formula.operations[0]),
        loop_(Loops<T>::map(operation_.function, blueprint.isa)),
        literals_(instruction.take_numbers<T>()) {
    for (size_t k = 0; k < arity_of(operation_.function); ++k)
      if (const auto [source, index] = operation_.arguments[k]; source == Source::Register)
        sparse_[k] = blueprint.program.sparse.at(instruction.operands[index]);
  }

  void run(const Block& block) const override {
    const SparseRows<T> pattern(block, result_);
    const auto count = size_t(pattern.offsets[block.count]);
    const size_t arity = arity_of(operation_.function), room = count + kPadding / sizeof(T);
    // The operands that are spelt out for each entry lie behind the results.
    T* const results = block.sparse[result_.index].values<T>((arity + 1) * room);
    Operand<T> given[3];
    for (size_t k = 0; k < arity; ++k) {
      const auto [source, index] = operation_.arguments[k];
      T* const spare = results + (k + 1) * room;
      given[k] = {spare, source != Source::Literal};
      if (source == Source::Register) {
        given[k].values = SparseRows<T>(block, sparse_[k]).values;
      } else if (source == Source::Literal) {
        std::fill_n(spare, kPadding / sizeof(T), literals_[index]);
      } else if (source == Source::BySample) {
        for (size_t i = 0; i < count; ++i) spare[i] = literals_[index + size_t(pattern.columns[i])];
      } else {
        for (size_t row = 0; row < block.count; ++row)
          std::fill_n(spare + pattern.offsets[row], pattern.size(row),
                      operands<T>(block)[index][row]);
      }
    }
    loop_(given, count, results);
  }

 private:
  using Source = Formula::Source;

  SparseValue result_, sparse_[3]{};
  Formula::Operation operation_;
  typename Loops<T>::Map loop_;
  std::vector<T> literals_;
};

template <class T>
class SparseReduce final : public SparseStep<T> {
 public:
  SparseReduce(Instruction& instruction, Blueprint& blueprint)
      : SparseStep<T>(instruction, blueprint),
        function_(Function(instruction.variant)),
        absent_(instruction.take_numbers<T>()[0]) {}

  void run(const Block& block) const override {
    if (function_ == Function::Add) return fold(block, [](T a, T b) { return a + b; });
    if (function_ == Function::Max) return fold(block, [](T a, T b) { return std::max(a, b); });
    fold(block, [](T a, T b) { return std::min(a, b); });
  }

 private:
  template <class Fold>
  void fold(const Block& block, Fold next) const {
    const SparseRows<T> in = this->rows_of(block);
    const T* const starts = this->template operands<T>(block)[1];
    T* const out = this->template results<T>(block)[0];
    for (size_t row = 0; row < block.count; ++row) {
      T total = starts[row];
      for (int64_t k = in.offsets[row]; k < in.offsets[row + 1]; ++k)
        total = next(total, in.values[k]);
      out[row] = in.size(row) < this->operand_.width ? next(total, absent_) : total;
    }
  }

  Function function_;
  T absent_;
};

template <class T>
class SparseBest final : public SparseStep<T> {
 public:
  SparseBest(Instruction& instruction, Blueprint& blueprint)
      : SparseStep<T>(instruction, blueprint) {}

  void run(const Block& block) const override {
    const SparseRows<T> in = this->rows_of(block);
    int32_t* const out = this->template results<int32_t>(block)[0];
    for (size_t row = 0; row < block.count; ++row) {
      int64_t best = -1, next = 0;
      T largest = 0;
      const auto offer = [&](int64_t column, T value) {
        if (best < 0 || value > largest) best = column, largest = value;
      };
      for (int64_t k = in.offsets[row]; k < in.offsets[row + 1]; next = in.columns[k++] + 1) {
        if (next < in.columns[k]) offer(next, 0);
        offer(in.columns[k], in.values[k]);
      }
      if (size_t(next) < this->operand_.width) offer(next, 0);
      out[row] = int32_t(best);
    }
  }
};

template <class T>
class Select final : public SparseStep<T> {
 public:
  Select(Instruction& instruction, Blueprint& blueprint)
      : SparseStep<T>(instruction, blueprint),
        result_(blueprint.program.sparse.at(instruction.first)),
        selection_(std::move(instruction.selection)) {}

  void run(const Block& block) const override {
    const SparseRows<T> in = this->rows_of(block);
    SparseWriter<T> out(block, result_);
    for (size_t row = 0; row < block.count; ++row) {
      const auto [columns, values] = out.room(in.size(row));
      out.keep(selection_.apply(in.columns + in.offsets[row], in.values + in.offsets[row],
                                in.size(row), columns, values));
      out.end_row();
    }
  }

 private:
  SparseValue result_;
  text::Selection selection_;
};

template <class T>
class Join final : public Step {
 public:
  Join(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        result_(blueprint.program.sparse.at(instruction.first)) {
    for (const ColumnId operand : instruction.operands) {
      if (blueprint.program.kinds[operand] == Kind::Sparse)
        parts_.push_back({blueprint.program.sparse.at(operand), 0});
      else if (parts_.empty() || !parts_.back().dense_count)
        parts_.push_back({{}, 1});
      else
        ++parts_.back().dense_count;
    }
  }

  void run(const Block& block) const override {
    SparseWriter<T> out(block, result_);
    for (size_t row = 0; row < block.count; ++row) {
      Columns<T> next = operands<T>(block);
      size_t first_column = 0;
      for (const auto& [value, dense_count] : parts_) {
        if (dense_count)
          append_dense(next.below(row), dense_count, first_column, out);
        else
          append_sparse({block, value}, row, first_column, out);
        next = next.from(dense_count ? dense_count : 1);
        first_column += dense_count ? dense_count : value.width;
      }
      out.end_row();
    }
  }

 private:
  struct Part {
    SparseValue value;
    size_t dense_count;  // unless it is 0, the part is so many columns instead
  };

  static void append_dense(Columns<T> in, size_t count, size_t first_column, SparseWriter<T>& out) {
    const auto [columns, values] = out.room(count);
    for (size_t j = 0; j < count; ++j) columns[j] = int64_t(first_column + j), values[j] = *in[j];
    out.keep(count);
  }

  static void append_sparse(SparseRows<T> in, size_t row, size_t first_column,
                            SparseWriter<T>& out) {
    const auto begin = size_t(in.offsets[row]), count = in.size(row);
    const auto [columns, values] = out.room(count);
    for (size_t k = 0; k < count; ++k) columns[k] = int64_t(first_column) + in.columns[begin + k];
    std::copy_n(in.values + begin, count, values);
    out.keep(count);
  }

  SparseValue result_;
  std::vector<Part> parts_;
};

// A join of all columns of an input, which may be a sparse matrix already.
template <class T>
class SparseLoad final : public Step {
 public:
  SparseLoad(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        result_(blueprint.program.sparse.at(instruction.first)),
        input_(instruction.variant - 1) {}

  void run(const Block& block) const override {
    const Matrix& source = block.sources[input_];
    if (source.is_sparse() && source.absent_is_missing)
      refuse("a join cannot skip missing entries");
    SparseWriter<T> out(block, result_);
    for (size_t row = block.first; row < block.first + block.count; ++row) {
      source.is_sparse() ? copy_entries(source, row, out) : keep_nonzeros(source, row, out);
      out.end_row();
    }
  }

 private:
  static void copy_entries(const Matrix& source, size_t row, SparseWriter<T>& out) {
    const auto begin = size_t(source.offsets[row]), count = size_t(source.offsets[row + 1]) - begin;
    const auto [columns, values] = out.room(count);
    std::copy_n(source.indices + begin, count, columns);
    read_column(source.first, begin, count, values);
    out.keep(count);
  }

  void keep_nonzeros(const Matrix& source, size_t row, SparseWriter<T>& out) const {
    const auto [columns, values] = out.room(result_.width);
    read_rows(source, row, 1, result_.width, values);
    size_t count = 0;
    for (size_t j = 0; j < result_.width; ++j)
      if (values[j] != 0) columns[count] = int64_t(j), values[count++] = values[j];
    out.keep(count);
  }

  SparseValue result_;
  size_t input_;
};

template <class T>
class Expand final : public SparseStep<T> {
 public:
  Expand(Instruction& instruction, Blueprint& blueprint)
      : SparseStep<T>(instruction, blueprint), absent_(instruction.take_numbers<T>()) {}

  void run(const Block& block) const override {
    const SparseRows<T> in = this->rows_of(block);
    const Columns<T> out = this->template results<T>(block);
    if (block.is_one_row())
      std::copy_n(absent_.data(), this->width_, out[0]);
    else
      for (size_t j = 0; j < this->width_; ++j) std::fill_n(out[j], block.count, absent_[j]);
    for (size_t row = 0; row < block.count; ++row)
      for (int64_t k = in.offsets[row]; k < in.offsets[row + 1]; ++k)
        out[size_t(in.columns[k])][row] = in.values[k];
  }

 private:
  std::vector<T> absent_;
};

template <class T>
class SparseProduct final : public SparseStep<T> {
 public:
  SparseProduct(Instruction& instruction, Blueprint& blueprint)
      : SparseStep<T>(instruction, blueprint),
        weights_(instruction.take_numbers<T>()),
        loop_(ORTCY_FOR_ISA(blueprint.isa, multiply_entries<T>)) {}

  size_t spare_bytes(size_t rows) const override { return rows * this->width_ * sizeof(T); }

  void run(const Block& block) const override {
    const SparseRows<T> in = this->rows_of(block);
    const size_t width = this->width_;
    T* const sums = reinterpret_cast<T*>(block.spare);
    for (size_t row = 0; row < block.count; ++row) {
      const int64_t begin = in.offsets[row];
      for (int64_t k = begin; k < in.offsets[row + 1]; ++k)
        __builtin_prefetch(weights_.data() + size_t(in.columns[k]) * width);
      loop_(in.columns + begin, in.values + begin, in.size(row), weights_.data(), width, 0,
            sums + row * width);
    }
    to_columns(sums, width, width, block.count, this->template results<T>(block));
  }

 private:
  std::vector<T> weights_;
  decltype(&portable::multiply_entries<T>) loop_;
};

template <class T>
class SparseStore final : public SparseStep<T> {
 public:
  SparseStore(Instruction& instruction, Blueprint& blueprint)
      : SparseStep<T>(instruction, blueprint), output_(instruction.variant) {}

  void run(const Block& block) const override {
    T* const out = static_cast<T*>(block.targets[output_]);
    if (!out) return;
    const SparseRows<T> in = this->rows_of(block);
    const size_t width = this->operand_.width;
    std::memset(out, 0, block.count * width * sizeof(T));
    for (size_t row = 0; row < block.count; ++row)
      for (int64_t k = in.offsets[row]; k < in.offsets[row + 1]; ++k)
        out[row * width + size_t(in.columns[k])] = in.values[k];
  }

 private:
  size_t output_;
};

template <template <class> class Concrete>
std::unique_ptr<Step> make(Instruction& instruction, Blueprint& blueprint) {
  return make_typed<Concrete, float, double>(instruction, blueprint);
}

}  // namespace

std::unique_ptr<Step> make_sparse_step(Instruction& instruction, Blueprint& blueprint) {
  switch (instruction.opcode) {
    case Opcode::SparseCast: return make<SparseCast>(instruction, blueprint);
    case Opcode::SparseMap: return make<SparseMap>(instruction, blueprint);
    case Opcode::SparseReduce: return make<SparseReduce>(instruction, blueprint);
    case Opcode::SparseBest: return make<SparseBest>(instruction, blueprint);
    case Opcode::Select: return make<Select>(instruction, blueprint);
    case Opcode::Join:
      return instruction.reads_input() ? make<SparseLoad>(instruction, blueprint)
                                       : make<Join>(instruction, blueprint);
    case Opcode::Expand: return make<Expand>(instruction, blueprint);
    case Opcode::SparseProduct: return make<SparseProduct>(instruction, blueprint);
    default: return make<SparseStore>(instruction, blueprint);
  }
}

}  // namespace ortcy::rows
