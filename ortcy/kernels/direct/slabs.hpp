// Tensors whose rows are not their first axis, such as the state [layers, rows, width] of an LSTM.
// Each index of the earlier axes is one slab, which holds a part of every row.
#pragma once

#include "direct.hpp"

namespace ortcy::direct {

// As RowKernel::run_block, for a kernel that `has_slabs`, in a batch of so many `rows`. Each of
// `sources` and `targets` is a whole dense tensor, described as if its rows came first.
void run_slabs(const RowKernel& kernel, size_t rows, const Matrix* sources, size_t first,
               size_t count, void* const* targets);

}  // namespace ortcy::direct
