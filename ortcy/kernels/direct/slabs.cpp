#include "direct/slabs.hpp"

#include <cstring>

#include "common/scratch.hpp"

namespace ortcy::direct {
namespace {

struct Staging;

// Calls `copy(offset in the tensor, offset among the block's whole rows, bytes)` for each part.
template <class Copy>
void for_parts(size_t slabs, size_t row_bytes, size_t rows, size_t first, size_t count, Copy copy) {
  const size_t size = row_bytes / slabs;
  for (size_t slab = 0; slab < slabs; ++slab)
    for (size_t i = 0; i < count; ++i)
      copy((slab * rows + first + i) * size, i * row_bytes + slab * size, size);
}

size_t cells_for(size_t bytes) { return bytes / sizeof(int64_t) + 1; }

}  // namespace

void run_slabs(const RowKernel& kernel, size_t rows, const Matrix* sources, size_t first,
               size_t count, void* const* targets) {
  const size_t inputs = kernel.inputs.size(), outputs = kernel.outputs.size();
  size_t cells = 0;
  for (size_t i = 0; i < inputs; ++i) cells += cells_for(count * size_t(sources[i].first.stride));
  for (const auto& output : kernel.outputs) cells += cells_for(count * output.row_bytes());
  int64_t* room = thread_scratch<Staging, int64_t>(cells);
  Matrix* const matrices = thread_scratch<Staging, Matrix>(inputs);
  void** const results = thread_scratch<Staging, void*>(outputs);

  for (size_t i = 0; i < inputs; ++i) {
    const Column& source = sources[i].first;
    matrices[i] = sources[i];
    matrices[i].first = source.from_row(first);
    if (kernel.inputs[i].slabs == 1 || !source.data) continue;
    char* const staged = reinterpret_cast<char*>(room);
    room += cells_for(count * size_t(source.stride));
    matrices[i].first.data = staged;
    for_parts(kernel.inputs[i].slabs, size_t(source.stride), rows, first, count,
              [&](size_t from, size_t to, size_t size) {
                std::memcpy(staged + to, source.data + from, size);
              });
  }
  for (size_t i = 0; i < outputs; ++i) {
    results[i] = targets[i] && kernel.outputs[i].slabs > 1 ? room : targets[i];
    room += cells_for(count * kernel.outputs[i].row_bytes());
  }
  kernel.run_block(matrices, 0, count, results);
  for (size_t i = 0; i < outputs; ++i) {
    if (results[i] == targets[i]) continue;
    const size_t row_bytes = kernel.outputs[i].row_bytes();
    char* const tensor = static_cast<char*>(targets[i]) - first * row_bytes;
    for_parts(kernel.outputs[i].slabs, row_bytes, rows, first, count,
              [&](size_t to, size_t from, size_t size) {
                std::memcpy(tensor + to, static_cast<char*>(results[i]) + from, size);
              });
  }
}

}  // namespace ortcy::direct
