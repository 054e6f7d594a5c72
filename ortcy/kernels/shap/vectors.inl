// Vectors, and the few primitives that differ between instruction sets.

typedef float Floats __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));
typedef uint32_t Words __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));
typedef int32_t Integers __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));
constexpr size_t kLanes = ORTCY_VECTOR_BYTES / 4;

template <class Vector>
ORTCY_INLINE Vector load(const void* from) {
  Vector lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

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

// `gather` looks up a word for each lane. `compress` writes the lanes that `chosen` has a bit for,
// one after the other, and may write anything to the rest of a vector. `expand` is its inverse, and
// keeps the other lanes of `others`.
#if ORTCY_VECTOR_BYTES == 64

ORTCY_INLINE Words gather(const void* table, Words index) {
  return Words(_mm512_mask_i32gather_epi32(__m512i{}, 0xFFFF, __m512i(index), table, 4));
}
ORTCY_INLINE void compress(float* to, uint32_t chosen, Floats lanes) {
  _mm512_storeu_ps(to, _mm512_mask_compress_ps(lanes, __mmask16(chosen), lanes));
}
ORTCY_INLINE Floats expand(const float* from, uint32_t chosen, Floats others) {
  return _mm512_mask_expand_ps(others, __mmask16(chosen), load<Floats>(from));
}

#elif ORTCY_VECTOR_BYTES == 32

// For each `chosen`, the lane that each lane takes, or -1.
struct Shuffles {
  int8_t compress[256][8], expand[256][8];
};
constexpr Shuffles all_shuffles() {
  Shuffles shuffles{};
  for (int chosen = 0; chosen < 256; ++chosen) {
    for (int8_t lane = 0, taken = 0; lane < 8; ++lane) {
      shuffles.expand[chosen][lane] = chosen >> lane & 1 ? taken : -1;
      if (chosen >> lane & 1) shuffles.compress[chosen][taken++] = lane;
    }
  }
  return shuffles;
}
constexpr Shuffles kShuffles = all_shuffles();

ORTCY_INLINE __m256i widened(const int8_t* bytes) {
  return _mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes)));
}

ORTCY_INLINE Words gather(const void* table, Words index) {
  return Words(_mm256_i32gather_epi32(static_cast<const int*>(table), __m256i(index), 4));
}
ORTCY_INLINE void compress(float* to, uint32_t chosen, Floats lanes) {
  _mm256_storeu_ps(to, _mm256_permutevar8x32_ps(lanes, widened(kShuffles.compress[chosen])));
}
ORTCY_INLINE Floats expand(const float* from, uint32_t chosen, Floats others) {
  const __m256i index = widened(kShuffles.expand[chosen]);
  const __m256 spread = _mm256_permutevar8x32_ps(load<Floats>(from), index);
  return _mm256_blendv_ps(spread, others, __m256(index));
}

#else

// How many of the four low bits of `chosen` are set below `lane`.
ORTCY_INLINE size_t chosen_before(uint32_t chosen, size_t lane) {
  return 0x32212110 >> 4 * (chosen & ((1 << lane) - 1)) & 3;
}

ORTCY_INLINE Words gather(const void* table, Words index) {
  for (size_t lane = 0; lane < kLanes; ++lane)
    index[lane] = load<uint32_t>(static_cast<const uint32_t*>(table) + index[lane]);
  return index;
}
ORTCY_INLINE void compress(float* to, uint32_t chosen, Floats lanes) {
  for (size_t lane = 0; lane < kLanes; ++lane) to[chosen_before(chosen, lane)] = lanes[lane];
}
ORTCY_INLINE Floats expand(const float* from, uint32_t chosen, Floats others) {
  const Floats spread{from[0], from[chosen_before(chosen, 1)], from[chosen_before(chosen, 2)],
                      from[chosen_before(chosen, 3)]};
  return (Words{1, 2, 4, 8} & chosen) != 0 ? spread : others;
}

#endif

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
