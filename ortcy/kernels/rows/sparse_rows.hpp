// The sparse values of a block, such as the counts of its texts' words.
//
// A sparse value has the number of one column, but lies apart from the columns, in compressed rows.
// Results that have their operand's entries share its pattern, and hold only their values.
#pragma once

#include "rows/step.hpp"
#include "text/row.hpp"

namespace ortcy::rows {

// A thread keeps one of these for each sparse value. Its arrays only grow.
struct SparseStorage {
  std::vector<int64_t> offsets, columns;
  std::vector<float> floats;
  std::vector<double> doubles;

  // Room for so many values and their padding. It keeps those that are there.
  template <class T>
  T* values(size_t count) {
    if constexpr (std::is_same_v<T, float>)
      return text::with_room(floats, count + kPadding / sizeof(T));
    else
      return text::with_room(doubles, count + kPadding / sizeof(T));
  }
};

// Row i has the entries from offsets[i] up to offsets[i + 1], whose columns increase.
template <class T>
struct SparseRows {
  const int64_t *offsets, *columns;
  const T* values;

  SparseRows(const Block& block, const SparseValue& value)
      : offsets(block.sparse[value.pattern].offsets.data()),
        columns(block.sparse[value.pattern].columns.data()),
        values(block.sparse[value.index].values<T>(0)) {}

  size_t size(size_t row) const { return size_t(offsets[row + 1] - offsets[row]); }
  Matrix as_matrix(size_t width, bool absent_is_missing) const {
    const Storage storage = std::is_same_v<T, float> ? Storage::Float : Storage::Double;
    const Column entries{reinterpret_cast<const char*>(values), sizeof(T), storage};
    return {width, entries, 0, nullptr, offsets, columns, absent_is_missing};
  }
};

// Writes a value that has a pattern of its own, row by row.
template <class T>
class SparseWriter {
 public:
  struct Room {
    int64_t* columns;
    T* values;
  };

  SparseWriter(const Block& block, const SparseValue& value)
      : storage_(block.sparse[value.index]),
        end_(text::with_room(storage_.offsets, block.count + 1)) {
    *end_ = 0;
  }

  // Room for up to `count` more entries, which `keep` then adds to the row.
  Room room(size_t count) {
    return {text::with_room(storage_.columns, size_ + count) + size_,
            storage_.values<T>(size_ + count) + size_};
  }
  void keep(size_t count) { size_ += count; }
  void end_row() { *++end_ = int64_t(size_); }

 private:
  SparseStorage& storage_;
  int64_t* end_;
  size_t size_ = 0;
};

}  // namespace ortcy::rows
