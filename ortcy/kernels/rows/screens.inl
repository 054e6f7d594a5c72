#include "common/vector_math.inl"

using Words = Vector<int32_t>;

// Each word holds two int16. Multiplies those of `a` and `b`, and adds each word's two products.
ORTCY_INLINE Words multiply_pairs(Words a, Words b) {
#if ORTCY_VECTOR_BYTES == 64
  return Words(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif ORTCY_VECTOR_BYTES == 32
  return Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__x86_64__)
  return Words(_mm_madd_epi16(__m128i(a), __m128i(b)));
#elif defined(__aarch64__)
  const int16x8_t x = int16x8_t(a), y = int16x8_t(b);
  return Words(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#else
  for (size_t i = 0; i < kLanes<int32_t>; ++i)
    a[i] = int16_t(a[i]) * int16_t(b[i]) + (a[i] >> 16) * (b[i] >> 16);
  return a;
#endif
}

// A panel has kPanel samples: their squared lengths, and then a word of each for each pair of
// features. A row has its squared length, and then its pairs.
template <size_t kRows, size_t kVectors>
void estimate_rows(const int32_t* rows, size_t stride, const int32_t* panels, size_t pairs,
                   size_t width, float* results) {
  constexpr size_t kStep = kLanes<int32_t>;
  for (size_t first = 0; first < width; first += kVectors * kStep) {
    const int32_t* columns[kVectors];
    Words totals[kRows][kVectors];
#pragma GCC unroll 4
    for (size_t j = 0; j < kVectors; ++j) {
      const size_t sample = first + j * kStep;
      columns[j] = panels + sample / kPanel * kPanel * (pairs + 1) + sample % kPanel;
#pragma GCC unroll 6
      for (size_t i = 0; i < kRows; ++i) totals[i][j] = load(columns[j]) + rows[i * stride];
    }
    for (size_t k = 1; k <= pairs; ++k) {
#pragma GCC unroll 16
      for (size_t n = 0; n < kRows * kVectors; ++n) {
        const size_t i = n / kVectors, j = n % kVectors;
        totals[i][j] += multiply_pairs(splat(rows[i * stride + k]), load(columns[j] + k * kPanel));
      }
    }
#pragma GCC unroll 16
    for (size_t n = 0; n < kRows * kVectors; ++n)
      store(results + n / kVectors * width + first + n % kVectors * kStep,
            __builtin_convertvector(totals[n / kVectors][n % kVectors], Vector<float>));
  }
}

inline void estimate_squares(const int32_t* rows, size_t stride, size_t count,
                             const int32_t* panels, size_t pairs, size_t width, float* results) {
  size_t i = 0;
  for (; i + 3 <= count; i += 3)
    estimate_rows<3, 4>(rows + i * stride, stride, panels, pairs, width, results + i * width);
  for (; i < count; ++i)
    estimate_rows<1, 4>(rows + i * stride, stride, panels, pairs, width, results + i * width);
}
