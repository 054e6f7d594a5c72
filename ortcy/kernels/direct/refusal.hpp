// How a kernel refuses one row of a batch, and how the first such row is found.
#pragma once

#include <mutex>
#include <stdexcept>
#include <string>

#include "common/chunks.hpp"
#include "direct.hpp"

namespace ortcy {

class RowRefused : public std::invalid_argument {
 public:
  explicit RowRefused(const Refusal& refusal)
      : std::invalid_argument(message_for(refusal)), refusal(refusal) {}

  Refusal refusal;

 private:
  static std::string message_for(const Refusal& refusal) {
    if (!refusal.names_row) return *refusal.reason;
    const std::string column =
        refusal.column < 0 ? "" : ", column " + std::to_string(refusal.column);
    return "row " + std::to_string(refusal.row) + column + ": " + *refusal.reason;
  }
};

// As for_chunks, for a task whose RowRefused counts rows from the start of its block. Throws that
// of the batch's first refused row, whichever thread comes upon a refusal first.
template <class Pool, class Task>
void for_row_blocks(const Pool& pool, size_t rows, size_t block_rows, Task task) {
  std::atomic<size_t> refused_row{SIZE_MAX};
  std::mutex mutex;
  Refusal earliest;
  for_chunks(pool, rows, block_rows, [&](size_t first, size_t count) {
    if (first > refused_row.load(std::memory_order_relaxed)) return;
    try {
      task(first, count);
    } catch (const RowRefused& error) {
      const std::lock_guard lock(mutex);
      if (first > refused_row) return;
      earliest = error.refusal;
      refused_row = earliest.row += first;
    }
  });
  if (refused_row != SIZE_MAX) throw RowRefused(earliest);
}

}  // namespace ortcy
