// One call of a RowKernel on the caller's memory, without the executor.
#pragma once

#include "direct/cells.hpp"

namespace ortcy {
class Context;
}

namespace ortcy::direct {

// A column of an input that is converted a block at a time. Its pieces follow one another.
struct StagedColumn {
  size_t input, column;
  size_t first_piece, piece_count;
};

// An input in CSR form, with integers of any size. The caller has checked them as Matrix asks.
struct SparseInput {
  size_t input;
  Cells offsets, indices, values;
};

enum class Outcome : int { Waiting, Done, Failed, Refused };

struct DirectCall {
  const RowKernel* kernel;
  size_t rows;
  const Matrix* sources;  // the columns that are staged or sparse have no data here
  void* const* targets;   // null for an output that nobody wants

  bool narrows;    // some column of `sources` has a wider type than its input
  size_t skipped;  // the row of the staged and sparse inputs at which `sources` start
  const Piece* pieces;
  const StagedColumn* staged;
  size_t staged_count;
  const SparseInput* sparse;
  size_t sparse_count;
  TextStore* texts;  // what the codes stand for, in an input whose text the kernel takes

  Outcome outcome;
  Refusal refusal;  // if Refused. It counts rows from the start of this call.
};

// Runs `call` on this thread, and sets its outcome.
void run(DirectCall& call) noexcept;

// Only a kernel that the executor is running can use the session's threads. So the session defers
// a call and runs the graph on no rows, and the kernel takes the call up with `run_deferred`.
void defer(DirectCall* call) noexcept;
void run_deferred(const Context& context) noexcept;

}  // namespace ortcy::direct
