// The steps that run the loops of loops.hpp.
#include "rows/row_operands.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {
namespace {

template <class T>
class Map final : public Step {
 public:
  Map(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        arity_(arity_of(Function(instruction.variant))),
        loop_(Loops<T>::map(Function(instruction.variant), blueprint.isa)),
        literals_(instruction.take_numbers<T>()) {
    size_t ends[2] = {};
    for (size_t k = 0; k < arity_; ++k) {
      const bool is_literal = instruction.literals >> k & 1;
      const size_t begin = ends[is_literal];
      ends[is_literal] += width_;
      arguments_[k] = {begin, is_literal, {}};
      if (!is_literal) arguments_[k].row = {row_places() + begin, width_, blueprint.isa};
      reads_in_place_ &= is_literal || arguments_[k].row.is_contiguous();
    }
  }

  size_t spare_bytes(size_t) const override { return arity_ * width_ * sizeof(T); }

  void run(const Block& block) const override {
    block.is_one_row() ? along_columns(block) : along_rows(block);
  }
  void run_by_row(Block block, size_t count, size_t pitch) const override {
    if (!reads_in_place_) return Step::run_by_row(block, count, pitch);
    Operand<T> given[3]{};
    size_t advances[3] = {};
    find_row(block, given);
    for (size_t k = 0; k < arity_; ++k)
      advances[k] = arguments_[k].is_literal ? 0 : pitch / sizeof(T);
    for (T* out = results<T>(block)[0]; count--; out += pitch / sizeof(T)) {
      loop_(given, width_, out);
      for (size_t k = 0; k < 3; ++k) given[k].values += advances[k];
    }
  }

 private:
  struct Argument {
    size_t begin;  // among the literals, or else the operands
    bool is_literal;
    RowOperands<T> row;
  };

  void find_row(const Block& block, Operand<T>* given) const {
    for (size_t k = 0; k < arity_; ++k) {
      const Argument& argument = arguments_[k];
      T* const spare = reinterpret_cast<T*>(block.spare) + k * width_;
      given[k] = {argument.is_literal ? literals_.data() + argument.begin
                                      : argument.row.read(block.memory, spare),
                  1};
    }
  }

  void along_columns(const Block& block) const {
    Operand<T> given[3];
    find_row(block, given);
    loop_(given, width_, results<T>(block)[0]);
  }

  void along_rows(const Block& block) const {
    Operand<T> given[3];
    T repeated[3][kPadding / sizeof(T)];
    for (size_t j = 0; j < width_; ++j) {
      for (size_t k = 0; k < arity_; ++k) {
        const size_t index = arguments_[k].begin + j;
        if (arguments_[k].is_literal) {
          std::fill(std::begin(repeated[k]), std::end(repeated[k]), literals_[index]);
          given[k] = {repeated[k], 0};
        } else {
          given[k] = {operands<T>(block)[index], 1};
        }
      }
      loop_(given, block.count, results<T>(block)[j]);
    }
  }

  size_t arity_;
  typename Loops<T>::Map loop_;
  std::vector<T> literals_;
  Argument arguments_[3]{};
  bool reads_in_place_ = true;  // in a row, no operand has to be gathered
};

// One result for each group of operands.
template <class T, class Result, auto Choose>
class Grouped final : public Step {
 public:
  Grouped(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        group_(operand_count_ / width_),
        loop_(Choose(Function(instruction.variant), blueprint.isa)) {
    for (size_t k = group_; k < operand_count_; ++k)
      are_interleaved_ &= row_places()[k] == row_places()[k - group_] + sizeof(T);
  }

  void run(const Block& block) const override {
    const bool groups_as_rows = block.is_one_row() && are_interleaved_;
    loop_(operands<T>(block), group_, groups_as_rows ? 1 : width_,
          groups_as_rows ? width_ : block.count, results<Result>(block));
  }

 private:
  size_t group_;
  // In one row, each group lies right after the one before, as the rows of a column do.
  bool are_interleaved_ = true;
  decltype(Choose(Function(), Isa())) loop_;
};

template <class T>
using Reduce = Grouped<T, T, Loops<T>::reduce>;
template <class T>
using Best = Grouped<T, int32_t, Loops<T>::best>;

template <class T>
class Order final : public Step {
 public:
  Order(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        smallest_first_(Function(instruction.variant) == Function::Min),
        isa_(blueprint.isa) {}

  void run(const Block& block) const override {
    const Columns<T> in = operands<T>(block);
    const Columns<int32_t> out = results<int32_t>(block);
    const size_t count = operand_count_;
    T values[kMaxOrdered + kPadding];
    int32_t ranks[kMaxOrdered + kPadding];
    std::fill_n(values + count, kPadding / sizeof(T), T(0));
    // Read backwards, the largest of the reversed columns are the smallest, with ties in order.
    const auto mirrored = [&](size_t j) { return smallest_first_ ? count - 1 - j : j; };
    for (size_t i = 0; i < block.count; ++i) {
      for (size_t j = 0; j < count; ++j) values[j] = in[mirrored(j)][i];
      Loops<T>::rank(isa_, values, count, ranks);
      for (size_t j = 0; j < count; ++j)
        if (const size_t rank = mirrored(size_t(ranks[j])); rank < width_)
          out[rank][i] = int32_t(mirrored(j));
    }
  }

 private:
  bool smallest_first_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Step> make_arithmetic_step(Instruction& instruction, Blueprint& blueprint) {
  switch (instruction.opcode) {
    case Opcode::Map: return make_typed<Map, float, double, int64_t>(instruction, blueprint);
    case Opcode::Reduce: return make_typed<Reduce, float, double>(instruction, blueprint);
    case Opcode::Best: return make_typed<Best, float, double>(instruction, blueprint);
    default: return make_typed<Order, float, double>(instruction, blueprint);
  }
}

}  // namespace ortcy::rows
