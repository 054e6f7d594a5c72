#include "common/vector_math.inl"

// Adds up kVectors vectors of outputs over the entries, and the remaining ones with fewer vectors.
// The last vector may reach past the outputs, in `weights` and in `sums`.
template <class T, size_t kVectors = 8>
void multiply_entries(const int64_t* columns, const T* values, size_t count, const T* weights,
                      size_t width, size_t output, T* sums) {
  for (; output + (kVectors - 1) * kLanes<T> < width; output += kVectors * kLanes<T>) {
    Vector<T> totals[kVectors] = {};
    for (size_t k = 0; k < count; ++k) {
      const T* const row = weights + size_t(columns[k]) * width + output;
#pragma GCC unroll 8
      for (size_t j = 0; j < kVectors; ++j) totals[j] += values[k] * load(row + j * kLanes<T>);
    }
    for (size_t j = 0; j < kVectors; ++j) store(sums + output + j * kLanes<T>, totals[j]);
  }
  if constexpr (kVectors > 1)
    if (output < width)
      multiply_entries<T, kVectors / 2>(columns, values, count, weights, width, output, sums);
}
