// Adds leaves that have a weight for each target. Compiled once for each instruction set.

// A few rows and vectors at a time, which stay in registers from tree to tree. Where `width` is no
// multiple of Lanes, the last two vectors overlap.
template <class T, class Payload, size_t Lanes>
class DenseAddition {
 public:
  template <size_t Count = 1>
  static void run(const DenseJob<T, Payload>& job, size_t first = 0) {
    if (job.width - first <= Count * Lanes) return add<Count>(job, first, job.width - Lanes);
    if constexpr (Count < 5) {
      run<Count + 1>(job, first);
    } else {
      for (; job.width - first > 5 * Lanes; first += 4 * Lanes)
        add<4>(job, first, first + 3 * Lanes);
      run(job, first);
    }
  }

  static void run_narrow(const DenseJob<T, Payload>& job) {
    job.width == Lanes ? add<1>(job, 0, 0) : add<2>(job, 0, job.width - Lanes);
  }

 private:
  typedef T Vector __attribute__((vector_size(Lanes * sizeof(T)), aligned(sizeof(T)), may_alias));

  // Each sum waits for its last addition, so several rows go side by side. The job is a copy, which
  // the stores cannot change.
  template <size_t Count>
  static void add(const DenseJob<T, Payload> job, size_t first, size_t last) {
    constexpr size_t kRows = Count == 1 ? 8 : Count <= 3 ? 4 : 2;
    size_t row = 0;
    for (; row + kRows <= job.rows; row += kRows) add_rows<Count, kRows>(job, row, first, last);
    for (; row < job.rows; ++row) add_rows<Count, 1>(job, row, first, last);
  }

  template <size_t Count, size_t Rows>
  static ORTCY_INLINE void add_rows(const DenseJob<T, Payload>& job, size_t row, size_t first,
                                    size_t last) {
    size_t places[Count];
    for (size_t i = 0; i < Count; ++i) places[i] = i + 1 < Count ? first + i * Lanes : last;
    T* const out = job.scores + row * job.width;
    Vector sums[Rows * Count];
#pragma GCC unroll 16
    for (size_t k = 0; k < Rows * Count; ++k)
      sums[k] = *reinterpret_cast<Vector*>(out + k / Count * job.width + places[k % Count]);
    const Payload* payloads = job.payloads + row;
    for (size_t tree = 0; tree < job.trees; ++tree, payloads += job.stride) {
#pragma GCC unroll 16
      for (size_t k = 0; k < Rows * Count; ++k)
        sums[k] +=
            *reinterpret_cast<const Vector*>(job.weights + places[k % Count] + payloads[k / Count]);
    }
#pragma GCC unroll 16
    for (size_t k = 0; k < Rows * Count; ++k)
      *reinterpret_cast<Vector*>(out + k / Count * job.width + places[k % Count]) = sums[k];
  }
};

template <class T, class Payload, size_t Lanes = ORTCY_VECTOR_BYTES / sizeof(T)>
void add_dense(const DenseJob<T, Payload>& job) {
  if constexpr (Lanes > 2)
    if (job.width < Lanes) return add_dense<T, Payload, Lanes / 2>(job);
  // Only the widest vectors are ever needed more than twice.
  if constexpr (Lanes * sizeof(T) == ORTCY_VECTOR_BYTES)
    DenseAddition<T, Payload, Lanes>::run(job);
  else
    DenseAddition<T, Payload, Lanes>::run_narrow(job);
}
