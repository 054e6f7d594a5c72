#include "text/gathered.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ortcy::text {
namespace {

// Clears memory in eight interleaved streams. On a Xeon that beats memset: a core's bandwidth grows
// with the cache lines that it has in flight, and its own prefetching stops at each page.
template <class T>
void clear_uncached(T* values, size_t count) {
  constexpr size_t kStreams = 8, kLine = 64 / sizeof(T), kAheadBytes = 512;
  const size_t stream_size = count / (kStreams * kLine) * kLine;
  for (size_t at = 0; at < stream_size; at += kLine) {
    for (size_t stream = 0; stream < kStreams; ++stream) {
      T* line = values + stream * stream_size + at;
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(line) + kAheadBytes),
                         1);
      std::memset(line, 0, kLine * sizeof(T));
    }
  }
  std::fill(values + kStreams * stream_size, values + count, T{});
}

const bool kIsIntel = [] {
#if defined(__x86_64__)
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_INTEL_ebx;
#else
  return false;
#endif
}();

}  // namespace

bool clears_fastest_by_rows() { return kIsIntel; }

template <class T>
void Gathered<T>::add(size_t index, const Row<T>& row) {
  Row<T>& task = tasks_[index / kRowsPerTask];
  task.columns.insert(task.columns.end(), row.columns.begin(), row.columns.end());
  task.values.insert(task.values.end(), row.values.begin(), row.values.end());
  sizes_[index] = static_cast<uint32_t>(row.size());
  if ((index + 1) % kRowsPerTask == 0) {
    task.columns.shrink_to_fit();
    task.values.shrink_to_fit();
  }
}

template <class T>
size_t Gathered<T>::total() const {
  return std::accumulate(sizes_.begin(), sizes_.end(), size_t{0});
}

template <class T>
template <class Position>
void Gathered<T>::write_sparse(Position* positions, size_t row_stride, T* values) const {
  const uint32_t* columns = nullptr;
  for (size_t index = 0; index < sizes_.size(); ++index) {
    if (index % kRowsPerTask == 0) {
      const Row<T>& task = tasks_[index / kRowsPerTask];
      columns = task.columns.data();
      values = std::copy(task.values.begin(), task.values.end(), values);
    }
    for (size_t left = sizes_[index]; left > 0; --left)
      *positions++ = static_cast<Position>(index * row_stride + *columns++);
  }
}

template <class T>
void Gathered<T>::write_task(size_t task, T* matrix, size_t width, bool clear) const {
  const Row<T>& entries = tasks_[task];
  const size_t end = std::min(sizes_.size(), (task + 1) * kRowsPerTask);
  for (size_t index = task * kRowsPerTask, at = 0; index < end; ++index) {
    T* const out = matrix + index * width;
    if (clear) clear_uncached(out, width);
    for (const size_t stop = at + sizes_[index]; at < stop; ++at)
      out[entries.columns[at]] = entries.values[at];
  }
}

template class Gathered<float>;
template class Gathered<double>;
template void Gathered<float>::write_sparse(uint32_t*, size_t, float*) const;
template void Gathered<float>::write_sparse(int64_t*, size_t, float*) const;
template void Gathered<double>::write_sparse(int64_t*, size_t, double*) const;

}  // namespace ortcy::text
