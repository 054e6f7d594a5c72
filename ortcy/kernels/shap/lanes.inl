// What the walks do to whole vectors of rows or branches.

#include "common/simd.inl"

using Floats = Vector<float>;
using Words = Vector<uint32_t>;
using Integers = Vector<int32_t>;

// Of 12 bits. The baseline of x86 has no instruction for it.
ORTCY_INLINE size_t count_bits(uint32_t bits) {
  if constexpr (ORTCY_VECTOR_BYTES > 16) return __builtin_popcount(bits);
  bits -= bits >> 1 & 0x5555;
  bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
  return bits * 0x1111 >> 12 & 15;
}

ORTCY_INLINE Words bits_in_lanes(Words bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

// All ones in the lanes whose code passes.
ORTCY_INLINE Words passing(Test test, Words codes, const uint32_t* sets) {
  if (test.span != Test::kIsSet) return Words(codes - test.low <= test.span);
  return -(gather(sets + test.low, codes >> 5) >> (codes & 31) & 1);
}

// Each lane of `columns[i]` gets the i-th float from its offset in `table`.
ORTCY_INLINE void gather_four(const float* table, const Words* offsets, Floats (&columns)[4]) {
#if ORTCY_VECTOR_BYTES == 32
  // Loading each lane's floats together and transposing them is several times quicker than gathers.
  const uint32_t* lanes = reinterpret_cast<const uint32_t*>(offsets);
  __m256 rows[4];
  for (size_t i = 0; i < 4; ++i)
    rows[i] = _mm256_loadu2_m128(table + lanes[i + 4], table + lanes[i]);
  const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
  const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
  const __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
  const __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
  columns[0] = _mm256_shuffle_ps(low01, low23, 0x44);
  columns[1] = _mm256_shuffle_ps(low01, low23, 0xEE);
  columns[2] = _mm256_shuffle_ps(high01, high23, 0x44);
  columns[3] = _mm256_shuffle_ps(high01, high23, 0xEE);
#else
  for (size_t i = 0; i < 4; ++i) columns[i] = Floats(gather(table + i, *offsets));
#endif
}

template <size_t kCount>
ORTCY_INLINE void add_columns(const float* table, const Words* offsets, size_t vectors,
                              const uint32_t* players, Floats* sums) {
  Floats* targets[kCount];
  for (size_t i = 0; i < kCount; ++i) targets[i] = sums + players[i] * vectors;
  for (size_t v = 0; v < vectors; ++v) {
    Floats columns[4];
    gather_four(table, offsets + v, columns);
    for (size_t i = 0; i < kCount; ++i) targets[i][v] += columns[i];
  }
}

// Each lane has an entry at its offset in `table`, with a value for each of `count` players. They
// are added to `sums`, which is [player, vector].
ORTCY_INLINE void add_entries(const float* table, const Words* offsets, size_t vectors,
                              const uint32_t* players, size_t count, Floats* sums) {
  for (; count >= 4; count -= 4, table += 4, players += 4)
    add_columns<4>(table, offsets, vectors, players, sums);
  if (count == 3) add_columns<3>(table, offsets, vectors, players, sums);
  if (count == 2) add_columns<2>(table, offsets, vectors, players, sums);
  if (count == 1) add_columns<1>(table, offsets, vectors, players, sums);
}
