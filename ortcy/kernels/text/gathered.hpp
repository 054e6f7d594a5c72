// All rows of a run, kept in groups until the output that they go to can be written.
#pragma once

#include "common/chunks.hpp"
#include "text/row.hpp"

namespace ortcy::text {

// One thread takes this many rows at a time.
inline constexpr size_t kRowsPerTask = 16;

inline size_t task_count(size_t rows) { return (rows + kRowsPerTask - 1) / kRowsPerTask; }

// Whether this CPU clears a large matrix fastest row by row, as each is written. On others one long
// memset is quicker: on Zen, by three times.
bool clears_fastest_by_rows();

// T is float or double.
template <class T>
class Gathered {
 public:
  explicit Gathered(size_t rows) : sizes_(rows), tasks_(task_count(rows)) {}

  // The rows of one task come in order.
  void add(size_t index, const Row<T>& row);

  size_t row_size(size_t index) const { return sizes_[index]; }
  size_t total() const;

  // Writes each entry's value, and its position `row * row_stride + column`.
  // Position is int64_t or uint32_t.
  template <class Position>
  void write_sparse(Position* positions, size_t row_stride, T* values) const;
  // Writes a matrix that is too large for the caches.
  template <class Pool>
  void write_dense(const Pool& pool, T* matrix, size_t width) const {
    const bool by_rows = clears_fastest_by_rows();
    if (!by_rows)
      for_chunks(pool, sizes_.size() * width, kClearedAtOnce,
                 [&](size_t begin, size_t size) { std::fill_n(matrix + begin, size, T{}); });
    for_blocks(pool, tasks_.size(), [&](size_t task) { write_task(task, matrix, width, by_rows); });
  }

 private:
  static constexpr size_t kClearedAtOnce = (size_t{64} << 20) / sizeof(T);

  void write_task(size_t task, T* matrix, size_t width, bool clear) const;

  std::vector<uint32_t> sizes_;
  std::vector<Row<T>> tasks_;  // each holds its rows end to end
};

}  // namespace ortcy::text
