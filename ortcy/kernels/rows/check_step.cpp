// The step that refuses rows. A block is only tested as a whole, which is quick. If that fails, the
// interpreter runs its rows one by one, and asks the step whom to blame.
#include <cmath>

#include "direct/refusal.hpp"
#include "rows/loops.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {
namespace {

template <class T>
class Require final : public Step {
 public:
  Require(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        fault_(instruction.fault()),
        input_(instruction.variant - size_t(Fault::kCount)),
        tests_input_(instruction.variant >= size_t(Fault::kCount)),
        tested_(instruction.tested),
        is_contiguous_(tested_ && are_neighbours(0, tested_, sizeof(T))),
        has_fault_(Loops<T>::find_fault(fault_, blueprint.isa)),
        blamed_(std::move(instruction.blamed)),
        reason_(std::move(instruction.texts[0])) {
    for (size_t j = tested_; j < operand_count_; ++j)
      suspect_kinds_.push_back(blueprint.program.kinds[instruction.operands[j]]);
  }

  void run(const Block& block) const override {
    if (!(tests_input_ ? fails_input(block) : fails_columns(block))) return;
    if (!block.assigns_blame) throw BlockRefused();
    throw RowRefused({0, column_to_blame(block), &reason_, fault_ != Fault::NotZero});
  }

 private:
  bool fails_columns(const Block& block) const {
    const Columns<T> in = operands<T>(block);
    if (block.is_one_row() && is_contiguous_) return has_fault_(in[0], tested_);
    for (size_t j = 0; j < tested_; ++j)
      if (has_fault_(in[j], block.count)) return true;
    return false;
  }

  bool fails(const Column& column, size_t count) const {
    constexpr size_t kAtOnce = 512;
    T values[kAtOnce];
    for (size_t done = 0; done < count; done += kAtOnce) {
      const size_t size = std::min(kAtOnce, count - done);
      read_column(column, done, size, values);
      if (has_fault_(values, size)) return true;
    }
    return false;
  }

  bool fails_input(const Block& block) const {
    const Matrix& source = block.sources[input_];
    if (source.is_sparse()) {
      const int64_t* offsets = source.offsets + block.first;
      const auto entries = size_t(offsets[block.count] - offsets[0]);
      return (source.absent_is_missing && entries < block.count * source.width) ||
             fails(source.first.from_row(size_t(offsets[0])), entries);
    }
    const DenseBlock<T> rows = rows_in_place<T>(source, block.first);
    if (rows.values && rows.stride == source.width)
      return has_fault_(rows.values, block.count * source.width);
    const bool goes_by_rows = !source.columns && source.width > block.count / 8;
    for (size_t k = 0; k < (goes_by_rows ? block.count : source.width); ++k) {
      const Column row = source.first.from_row(block.first + k * goes_by_rows);
      if (goes_by_rows ? fails({row.data, source.column_stride, row.storage}, source.width)
                       : fails(source.column(k).from_row(block.first), block.count))
        return true;
    }
    return false;
  }

  int64_t column_to_blame(const Block& block) const {
    for (size_t j = 0; j < blamed_.size(); ++j) {
      const bool is_cause = suspect_kinds_.empty() ? has_fault_(operands<T>(block)[j], 1)
                            : suspect_kinds_[j] == Kind::Float
                                ? !std::isfinite(*operands<float>(block)[tested_ + j])
                                : !std::isfinite(*operands<double>(block)[tested_ + j]);
      if (is_cause) return blamed_[j];
    }
    return -1;
  }

  Fault fault_;
  size_t input_;
  bool tests_input_;
  size_t tested_;
  bool is_contiguous_;
  typename Loops<T>::FindFault has_fault_;
  std::vector<Kind> suspect_kinds_;
  std::vector<int64_t> blamed_;
  std::string reason_;
};

}  // namespace

std::unique_ptr<Step> make_check_step(Instruction& instruction, Blueprint& blueprint) {
  return make_typed<Require, float, double>(instruction, blueprint);
}

}  // namespace ortcy::rows
