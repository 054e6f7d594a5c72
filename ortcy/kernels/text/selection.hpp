// Keeps some columns of sparse rows, and numbers them from 0.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/refuse.hpp"

namespace ortcy::text {

class Selection {
 public:
  Selection() = default;
  // `width` is that of the rows, and at most 2^32. Throws std::invalid_argument.
  Selection(const std::vector<int64_t>& columns, size_t width) {
    int64_t previous = -1;
    for (const int64_t column : columns) {
      if (column <= previous || column >= static_cast<int64_t>(width))
        refuse("step 'select' needs increasing columns below ", width);
      previous = column;
    }
    // One huge column index must not cost a huge table.
    if (static_cast<size_t>(previous + 1) > std::max(kFreeColumns, 64 * columns.size())) {
      selected_.assign(columns.begin(), columns.end());
      return;
    }
    targets_.resize(previous + 2);  // the last stands for all later columns
    for (size_t i = 0; i < columns.size(); ++i) targets_[columns[i]] = static_cast<uint32_t>(i + 1);
  }

  // Writes the selected ones of `count` entries, in place or elsewhere, and returns their number.
  template <class Index, class T>
  size_t apply(const Index* columns, const T* values, size_t count, Index* kept_columns,
               T* kept_values) const {
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      const uint32_t target = target_of(static_cast<uint32_t>(columns[i]));
      kept_columns[kept] = target - 1;
      kept_values[kept] = values[i];
      kept += target != 0;
    }
    return kept;
  }

 private:
  // A lookup table may always have this many columns, however few are kept.
  static constexpr size_t kFreeColumns = 1 << 22;

  uint32_t target_of(uint32_t column) const {
    if (selected_.empty()) return targets_[std::min<size_t>(column, targets_.size() - 1)];
    const auto found = std::lower_bound(selected_.begin(), selected_.end(), column);
    return found != selected_.end() && *found == column ? found - selected_.begin() + 1 : 0;
  }

  std::vector<uint32_t> targets_;   // for each column, 1 + its new index, or 0
  std::vector<uint32_t> selected_;  // in place of `targets_`, where that would be mostly empty
};

}  // namespace ortcy::text
