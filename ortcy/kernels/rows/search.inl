#include "common/vector_math.inl"

template <class T>
struct Searcher {
  typedef int32_t Codes __attribute__((vector_size(kLanes<T> * sizeof(int32_t))));

  // A list that is short of `count` edges is padded with NaN, which no value reaches.
  template <bool kSameEdges>
  static ORTCY_INLINE void count_edges(const T* values, const T* edges, size_t count, size_t step,
                                       const int32_t* sizes, int32_t* codes) {
    const Vector<T> x = load(values);
    Bits<T> reached{};
    for (size_t k = 0; k < count; ++k)
      reached -= Bits<T>((kSameEdges ? splat(edges[k * step]) : load(edges + k * step)) <= x);
    Codes all = Codes{} + *sizes;
    if (!kSameEdges) std::memcpy(&all, sizes, sizeof all);
    const Codes is_nan = __builtin_convertvector(x != x, Codes);
    const Codes results = __builtin_convertvector(reached, Codes) | (all & is_nan);
    std::memcpy(codes, &results, sizeof results);
  }

  // Edge k of column j is `edges[k * step + j]`.
  static void count_along_rows(const T* values, size_t rows, const T* edges, size_t step,
                               const int32_t* size, int32_t* codes) {
    for (size_t i = 0; i < rows; i += kLanes<T>)
      count_edges<true>(values + i, edges, size_t(*size), step, size, codes + i);
  }

  static void count_along_columns(const T* values, size_t width, const T* edges, size_t longest,
                                  const int32_t* sizes, int32_t* codes) {
    for (size_t j = 0; j < width; j += kLanes<T>)
      count_edges<false>(values + j, edges + j, longest, width, sizes + j, codes + j);
  }
};
