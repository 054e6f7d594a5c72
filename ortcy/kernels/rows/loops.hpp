// The arithmetic of a program, along the rows of a block or the columns of one row. Every loop may
// read and write a whole vector past the end, and no result depends on the instruction set.
#pragma once

#include "rows/block.hpp"

namespace ortcy::rows {

// A run of values, or, with a `step` of 0, one value that is repeated for kPadding bytes.
template <class T>
struct Operand {
  const T* values;
  size_t step;
};

// Operands of one row that lie side by side from `place` on, or that all are the one there.
struct Run {
  uint32_t place, count;
  bool repeats;
};

template <class T>
struct Loops {
  using Map = void (*)(const Operand<T>* operands, size_t count, T* results);
  // Folds each of `width` groups of columns from first to last. Best gives the place of the first
  // extreme.
  using Reduce = void (*)(Columns<T> columns, size_t group, size_t width, size_t count,
                          Columns<T> results);
  using Best = void (*)(Columns<T> columns, size_t group, size_t width, size_t count,
                        Columns<int32_t> results);

  // Writes the runs of the row at `memory` side by side.
  using Gather = void (*)(const char* memory, const Run* runs, size_t count, T* values);
  // Writes each table's row for one row's indices side by side. With `wraps`, a negative one counts
  // from the end. False if one is outside its table.
  using CopyRows = bool (*)(const T* numbers, const Table* tables, size_t count,
                            Columns<int64_t> indices, bool wraps, T* values);

  // Unlike the others, it reads nothing past the end.
  using FindFault = bool (*)(const T* values, size_t count);

  static FindFault find_fault(Fault fault, Isa isa);
  static Gather gather(Isa isa);
  static CopyRows copy_rows(Isa isa);
  static Map map(Function function, Isa isa);
  static Reduce reduce(Function function, Isa isa);
  static Best best(Function function, Isa isa);

  // Each value's place when they are sorted from largest to smallest. NaN is largest, and ties
  // keep their order.
  static void rank(Isa isa, const T* values, size_t count, int32_t* ranks);
};

}  // namespace ortcy::rows
