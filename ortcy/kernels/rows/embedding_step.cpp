// The step that copies, for each integer, its row of a table.
#include "direct/refusal.hpp"
#include "rows/loops.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {
namespace {

template <class T>
class Embed final : public Step {
 public:
  Embed(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        is_checked_(instruction.variant == 1),
        numbers_(instruction.take_numbers<T>()),
        tables_(std::move(instruction.tables)),
        copy_rows_(Loops<T>::copy_rows(blueprint.isa)) {}

  void run(const Block& block) const override {
    const Columns<int64_t> indices = operands<int64_t>(block);
    const Columns<T> out = results<T>(block);
    if (block.is_one_row() &&
        copy_rows_(numbers_.data(), tables_.data(), tables_.size(), indices, is_checked_, out[0]))
      return;
    size_t column = 0;
    for (size_t k = 0; k < tables_.size(); column += tables_[k++].width) {
      const Table& table = tables_[k];
      for (size_t i = 0; i < block.count; ++i) {
        const T* row = &numbers_[table.start + row_of(indices[k][i], table, block) * table.width];
        for (size_t j = 0; j < table.width; ++j) out[column + j][i] = row[j];
      }
    }
  }

 private:
  size_t row_of(int64_t index, const Table& table, const Block& block) const {
    if (uint64_t(index) < table.length) return size_t(index);
    if (!is_checked_) return 0;
    if (index < 0 && index >= -int64_t(table.length)) return size_t(index + int64_t(table.length));
    if (!block.assigns_blame) throw BlockRefused();
    throw RowRefused({0, -1, &reason_, false});
  }

  bool is_checked_;
  std::vector<T> numbers_;
  std::vector<Table> tables_;  // for each operand
  typename Loops<T>::CopyRows copy_rows_;
  std::string reason_ = "an index is out of the bounds of the table that it is looked up in";
};

}  // namespace

std::unique_ptr<Step> make_embedding_step(Instruction& instruction, Blueprint& blueprint) {
  return make_typed<Embed, float, double>(instruction, blueprint);
}

}  // namespace ortcy::rows
