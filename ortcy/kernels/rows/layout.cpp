#include "rows/layout.hpp"

namespace ortcy::rows {
namespace {

// Adds room for one column, at a multiple of its size.
uint32_t append(Layout& layout, size_t size) {
  layout.row_bytes = (layout.row_bytes + size - 1) / size * size + size;
  return uint32_t(layout.row_bytes - size);
}

}  // namespace

Layout lay_out_in_order(const Program& program) {
  Layout layout;
  for (const Instruction& step : program.instructions) {
    // A vector that straddles two lines of the cache takes two loads.
    if (step.width >= 16) layout.row_bytes = (layout.row_bytes + 31) / 32 * 32;
    for (ColumnId column = step.first; column < step.first + step.width; ++column)
      layout.places.push_back(append(layout, size_of(program.kinds[column])));
  }
  return layout;
}

Layout lay_out_compactly(const Program& program) {
  std::vector<uint32_t> readings_left(program.kinds.size());
  for (const Instruction& step : program.instructions)
    for (size_t k = 0; k < step.usual_operands(); ++k) ++readings_left[step.operands[k]];

  Layout layout;
  std::vector<uint32_t> unused[2];  // places of 4 bytes, and of 8
  const auto unused_like = [&](ColumnId column) -> std::vector<uint32_t>& {
    return unused[size_of(program.kinds[column]) / 8];
  };
  for (const Instruction& step : program.instructions) {
    const ColumnId end = ColumnId(step.first + step.width);
    if (step.is_for_blame) {  // which runs only on one row
      layout.places.resize(end);
      continue;
    }
    for (ColumnId column = step.first; column < end; ++column) {
      std::vector<uint32_t>& places = unused_like(column);
      if (places.empty()) places.push_back(append(layout, size_of(program.kinds[column])));
      layout.places.push_back(places.back());
      places.pop_back();
    }
    for (size_t k = 0; k < step.usual_operands(); ++k)
      if (const ColumnId operand = step.operands[k]; --readings_left[operand] == 0)
        unused_like(operand).push_back(layout.places[operand]);
    for (ColumnId column = step.first; column < end; ++column)
      if (readings_left[column] == 0) unused_like(column).push_back(layout.places[column]);
  }
  return layout;
}

}  // namespace ortcy::rows
