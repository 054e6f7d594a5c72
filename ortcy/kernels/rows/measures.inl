// One vector's share of measuring samples, and of picking out the near ones.
#include "common/vector_math.inl"

template <Measure M, class T>
ORTCY_INLINE Vector<T> accumulate(Vector<T> total, Vector<T> x, Vector<T> sample) {
  const Vector<T> gap = x - sample;
  if constexpr (M == Measure::Squares) return total + gap * gap;
  if constexpr (M == Measure::Magnitudes) return total + magnitude<T>(gap);
  if constexpr (M == Measure::Largest) return total < magnitude<T>(gap) ? magnitude<T>(gap) : total;
}

// A bit for each lane that is neither at most `low` nor above `high`.
template <class T>
ORTCY_INLINE uint64_t lanes_between(Vector<T> x, Vector<T> low, Vector<T> high) {
#if ORTCY_VECTOR_BYTES == 64
  if constexpr (sizeof(T) == 4)
    return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(x, low, _CMP_NLE_UQ), x, high, _CMP_NGT_UQ);
  else
    return _mm512_mask_cmp_pd_mask(_mm512_cmp_pd_mask(x, low, _CMP_NLE_UQ), x, high, _CMP_NGT_UQ);
#else
  const auto is_inside = ~((x <= low) | (x > high));
#if ORTCY_VECTOR_BYTES == 32
  return uint64_t(sizeof(T) == 4 ? _mm256_movemask_ps(__m256(is_inside))
                                 : _mm256_movemask_pd(__m256d(is_inside)));
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 4)
    return vaddvq_u32(uint32x4_t(is_inside) & uint32x4_t{1, 2, 4, 8});
  else
    return vaddvq_u64(uint64x2_t(is_inside) & uint64x2_t{1, 2});
#else
  uint64_t bits = 0;
  for (size_t lane = 0; lane < kLanes<T>; ++lane) bits |= uint64_t(is_inside[lane] & 1 << lane);
  return bits;
#endif
#endif
}
