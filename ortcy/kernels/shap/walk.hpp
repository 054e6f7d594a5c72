// Adds the Shapley values of some trees to each player's sum. walk.inl explains how.
#pragma once

#include "common/isa.hpp"
#include "shap/program.hpp"

namespace ortcy::shap {

struct Walk {
  const Program& program;
  const Pack *first, *end;
  const uint32_t* codes;  // [source, row]
  float* sums;            // [player, row]
};

// How many rows `walk_tile` takes. Its `codes` and `sums` must be aligned to a cache line.
size_t tile_rows(Isa isa);
// The size of a thread's scratch memory for it.
size_t tile_bytes(const Program& program, Isa isa);

// Both give the same bits, on every instruction set.
void walk_tile(const Walk& walk, Isa isa);
void walk_row(const Walk& walk, Isa isa);

}  // namespace ortcy::shap
