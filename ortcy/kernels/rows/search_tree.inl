#include "rows/measures.inl"

// Measures kVectors vectors of samples. Each sum runs over the features in order.
template <Measure M, size_t kVectors>
ORTCY_INLINE uint64_t measure_vectors(const double* point, const double* samples, size_t features,
                                      size_t stride, double limit, double* results) {
  Vector<double> totals[kVectors] = {};
  for (size_t k = 0; k < features; ++k) {
#pragma GCC unroll 4
    for (size_t j = 0; j < kVectors; ++j)
      totals[j] = accumulate<M, double>(totals[j], splat(point[k]),
                                        load(samples + k * stride + j * kLanes<double>));
  }
  uint64_t near = 0;
#pragma GCC unroll 4
  for (size_t j = 0; j < kVectors; ++j) {
    store(results + j * kLanes<double>, totals[j]);
    near |= lanes_between<double>(totals[j], splat(double(NAN)), splat(limit))
            << j * kLanes<double>;
  }
  return near;
}

// It may read kChunk numbers past the last sample.
template <Measure M>
uint64_t measure_leaf(const double* point, const double* samples, size_t features, size_t stride,
                      size_t count, double limit, double* results) {
  uint64_t near = 0;
  for (size_t i = 0; i < count; i += 4 * kLanes<double>)
    near |= measure_vectors<M, 4>(point, samples + i, features, stride, limit, results + i) << i;
  return near & ~uint64_t(0) >> (64 - count);
}
