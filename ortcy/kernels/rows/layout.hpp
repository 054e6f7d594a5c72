// Where a program's columns lie in a thread's scratch memory.
//
// A block is stored by column, so every instruction is a loop along the rows, and choosing or
// joining columns costs nothing. A column with place p starts at byte p * stride:
//
//   columns a, b, c of floats, with places 0, 4 and 8
//   one row, stride 1:      a0 b0 c0
//   three rows, stride 16:  a0 a1 a2 . . .  b0 b1 b2 . . .  c0 c1 c2 . . .
//
// With one row, the columns of an instruction are neighbours, and the same loops run along them.
// A network's layers are wide, and its products want whole rows. So its blocks are stored by row
// instead: each row has the layout of one row, and the next follows at a fixed pitch.
#pragma once

#include "rows/program.hpp"

namespace ortcy::rows {

struct Layout {
  std::vector<uint32_t> places;  // of each column
  size_t row_bytes = 0;
};

// Each instruction's columns follow those of the one before. A loop may then write a whole vector
// past its last column, for nothing that lies there has been computed yet.
Layout lay_out_in_order(const Program& program);

// Reuses the memory of columns that no later instruction reads, so that a block stays in cache.
// An instruction's results never share memory with its operands.
Layout lay_out_compactly(const Program& program);

}  // namespace ortcy::rows
