// Vectors, and the few primitives that differ between instruction sets.

typedef float Floats __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));
typedef uint32_t Words __attribute__((vector_size(ORTCY_VECTOR_BYTES), may_alias));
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
