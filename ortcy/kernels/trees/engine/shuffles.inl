// The shuffles with which each instruction set looks up small tables of a forest.

#include "common/simd.inl"

using Bytes = Vector<int8_t>;

// Piece k of 16 bytes comes from `rows[k * step] + offset`.
template <class Lane>
ORTCY_INLINE Vector<Lane> load_pieces(const Lane* const* rows, size_t step, size_t offset) {
#if ORTCY_VECTOR_BYTES == 16
  (void)step;
  return load(rows[0] + offset);
#else
  const float* pieces[kVectorBytes / 16];
  for (size_t k = 0; k < kVectorBytes / 16; ++k)
    pieces[k] = reinterpret_cast<const float*>(rows[k * step] + offset);
#if ORTCY_VECTOR_BYTES == 32
  return Vector<Lane>(_mm256_loadu2_m128(pieces[1], pieces[0]));
#else
  __m512 all = _mm512_maskz_broadcast_f32x4(0xFFFF, _mm_loadu_ps(pieces[0]));
#pragma GCC unroll 4
  for (size_t k = 1; k < 4; ++k)
    all = _mm512_mask_broadcast_f32x4(all, __mmask16(15 << 4 * k), _mm_loadu_ps(pieces[k]));
  return Vector<Lane>(all);
#endif
#endif
}

// `permute` looks up 2^kPermuteBits entries and ignores the index's higher bits; `choose<Bit>`
// takes `set` where that bit of the index is. Together they beat plain loads up to 2^kRegisterBits
// entries.
// `shuffle_window` looks up 16 bytes, or gives 0 for a negative index; `count_lower_lanes` counts
// the lanes below a key; `replace_if` gives `next` where `rank > cut` and `state == expected`, else
// `state`.
// Up to 2^kMostBytewiseBits entries are looked up faster a byte at a time. Then `join_bytes` makes
// vectors of bytes into lanes, in an order that `order_for_joining` makes up for beforehand.
template <class Key>
constexpr int kMostBytewiseBits = kVectorBytes == 32 && sizeof(Key) == 4 ? 6 : -1;
// Doubles take twice the shuffles, which is about as slow as plain loads. But up to
// 2^kMostMixedBits entries, it pays to keep both kinds of unit busy.
constexpr int kMostMixedBits = kVectorBytes == 32 ? 5 : -1;
#if ORTCY_VECTOR_BYTES != 32
template <class Key>
Bytes order_for_joining(Bytes index);
template <class Key>
void join_bytes(const Bytes* bytes, Vector<Key>* lanes);
#endif

// A lane for each of the first bytes. Only AVX-512 looks up doubles in registers, and needs this.
template <class Key>
Vector<Key> widen_bytes(const uint8_t* bytes);

#if ORTCY_VECTOR_BYTES == 64

template <class Key>
ORTCY_INLINE Vector<Key> widen_bytes(const uint8_t* bytes) {
  const __m128i eight = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes));
  return Vector<Key>(_mm512_maskz_cvtepu8_epi64(0xFF, eight));
}

template <class Key>
constexpr int kPermuteBits = sizeof(Key) == 4 ? 5 : 4;
template <class Key>
constexpr int kRegisterBits = kPermuteBits<Key> + 3;

template <class Key>
ORTCY_INLINE Vector<Key> permute(const Key* table, Vector<Key> index) {
  const __m512i low = __m512i(load(table)), high = __m512i(load(table + kLanes<Key>));
  return Vector<Key>(sizeof(Key) == 4 ? _mm512_permutex2var_epi32(low, __m512i(index), high)
                                      : _mm512_permutex2var_epi64(low, __m512i(index), high));
}
template <int Bit, class Key>
ORTCY_INLINE Vector<Key> choose(Vector<Key> index, Vector<Key> clear, Vector<Key> set) {
  const __m512i lanes = __m512i(index), bit = __m512i(Vector<Key>{} + (1 << Bit));
  return Vector<Key>(sizeof(Key) == 4 ? _mm512_mask_blend_epi32(_mm512_test_epi32_mask(lanes, bit),
                                                                __m512i(clear), __m512i(set))
                                      : _mm512_mask_blend_epi64(_mm512_test_epi64_mask(lanes, bit),
                                                                __m512i(clear), __m512i(set)));
}

ORTCY_INLINE Bytes shuffle_window(const int8_t* window, Bytes index) {
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(window));
  return Bytes(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xFFFF, table), __m512i(index)));
}
template <class Key>
ORTCY_INLINE int count_lower_lanes(Vector<Key> lanes, Key key) {
  const __m512i keys = __m512i(Vector<Key>{} + key);
  return __builtin_popcount(sizeof(Key) == 4 ? _mm512_cmpgt_epi32_mask(keys, __m512i(lanes))
                                             : _mm512_cmpgt_epi64_mask(keys, __m512i(lanes)));
}
ORTCY_INLINE Bytes replace_if(Bytes rank, Bytes cut, Bytes state, Bytes expected, Bytes next) {
  const __mmask64 high = _mm512_cmpgt_epi8_mask(__m512i(rank), __m512i(cut));
  const __mmask64 both = _mm512_mask_cmpeq_epi8_mask(high, __m512i(state), __m512i(expected));
  return Bytes(_mm512_mask_mov_epi8(__m512i(state), both, __m512i(next)));
}

#elif ORTCY_VECTOR_BYTES == 32

template <class Key>
constexpr int kPermuteBits = 3;
template <class Key>
constexpr int kRegisterBits = sizeof(Key) == 4 ? 5 : -1;

template <class Key>
ORTCY_INLINE Vector<Key> permute(const Key* table, Vector<Key> index) {
  return Vector<Key>(_mm256_permutevar8x32_epi32(__m256i(load(table)), __m256i(index)));
}
template <int Bit, class Key>
ORTCY_INLINE Vector<Key> choose(Vector<Key> index, Vector<Key> clear, Vector<Key> set) {
  const __m256 sign = __m256(_mm256_slli_epi32(__m256i(index), 31 - Bit));
  return Vector<Key>(_mm256_blendv_ps(__m256(clear), __m256(set), sign));
}

template <class Key>
ORTCY_INLINE Bytes order_for_joining(Bytes index) {
  if constexpr (sizeof(Key) == 8) {  // the lanes then follow the order of the bytes
    const __m128i pairs = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    return Bytes(_mm256_permute4x64_epi64(
        _mm256_shuffle_epi8(__m256i(index), _mm256_broadcastsi128_si256(pairs)), 0xD8));
  }
  const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return Bytes(_mm256_shuffle_epi8(__m256i(index), _mm256_broadcastsi128_si256(order)));
}
template <class Key>
ORTCY_INLINE void join_bytes(const Bytes* bytes, Vector<Key>* lanes) {
  if constexpr (sizeof(Key) == 8) {
    Vector<int32_t> low[4], high[4];
    join_bytes<int32_t>(bytes, low);
    join_bytes<int32_t>(bytes + 4, high);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      lanes[2 * i] = Vector<Key>(_mm256_unpacklo_epi32(__m256i(low[i]), __m256i(high[i])));
      lanes[2 * i + 1] = Vector<Key>(_mm256_unpackhi_epi32(__m256i(low[i]), __m256i(high[i])));
    }
    return;
  }
  const __m256i a = __m256i(bytes[0]), b = __m256i(bytes[1]), c = __m256i(bytes[2]),
                d = __m256i(bytes[3]);
  const __m256i low[] = {_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)};
  const __m256i high[] = {_mm256_unpacklo_epi8(c, d), _mm256_unpackhi_epi8(c, d)};
  for (size_t i = 0; i < 2; ++i) {
    lanes[2 * i] = Vector<Key>(_mm256_unpacklo_epi16(low[i], high[i]));
    lanes[2 * i + 1] = Vector<Key>(_mm256_unpackhi_epi16(low[i], high[i]));
  }
}

ORTCY_INLINE Bytes shuffle_window(const int8_t* window, Bytes index) {
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(window));
  return Bytes(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), __m256i(index)));
}
template <class Key>
ORTCY_INLINE int count_lower_lanes(Vector<Key> lanes, Key key) {
  return __builtin_popcount(_mm256_movemask_epi8(__m256i(key > lanes))) / sizeof(Key);
}
ORTCY_INLINE Bytes replace_if(Bytes rank, Bytes cut, Bytes state, Bytes expected, Bytes next) {
  // `next` exceeds every earlier state, so a maximum does the work of a blend.
  return Bytes(_mm256_max_epu8(__m256i(state), __m256i((rank > cut) & next & (state == expected))));
}

#elif defined(__aarch64__)

template <class Key>
constexpr int kPermuteBits = 4;
template <class Key>
constexpr int kRegisterBits = sizeof(Key) == 4 ? 5 : -1;

// NEON looks up bytes, so entry i is asked for as bytes 4i to 4i + 3.
template <class Key>
ORTCY_INLINE Vector<Key> permute(const Key* table, Vector<Key> index) {
  const Vector<Key> bytes = (index & 15) * 0x04040404 + 0x03020100;
  const uint8x16x4_t entries = vld1q_u8_x4(reinterpret_cast<const uint8_t*>(table));
  return Vector<Key>(vqtbl4q_u8(entries, uint8x16_t(bytes)));
}
template <int Bit, class Key>
ORTCY_INLINE Vector<Key> choose(Vector<Key> index, Vector<Key> clear, Vector<Key> set) {
  return (index & (1 << Bit)) != 0 ? set : clear;
}

ORTCY_INLINE Bytes shuffle_window(const int8_t* window, Bytes index) {
  return Bytes(vqtbl1q_s8(vld1q_s8(window), uint8x16_t(index)));
}
template <class Key>
ORTCY_INLINE int count_lower_lanes(Vector<Key> lanes, Key key) {
  return -vaddvq_s32(int32x4_t(key > lanes)) / int(sizeof(Key) / 4);
}
ORTCY_INLINE Bytes replace_if(Bytes rank, Bytes cut, Bytes state, Bytes expected, Bytes next) {
  return Bytes(
      vbslq_s8(uint8x16_t((rank > cut) & (state == expected)), int8x16_t(next), int8x16_t(state)));
}

#else

template <class Key>
constexpr int kPermuteBits = -1;
template <class Key>
constexpr int kRegisterBits = -1;

template <class Key>
Vector<Key> permute(const Key* table, Vector<Key> index);
template <int Bit, class Key>
Vector<Key> choose(Vector<Key> index, Vector<Key> clear, Vector<Key> set);

ORTCY_INLINE Bytes shuffle_window(const int8_t* window, Bytes index) {
  for (size_t lane = 0; lane < kVectorBytes; ++lane)
    index[lane] = index[lane] < 0 ? 0 : window[index[lane]];
  return index;
}
template <class Key>
ORTCY_INLINE int count_lower_lanes(Vector<Key> lanes, Key key) {
  int count = 0;
  for (size_t lane = 0; lane < kLanes<Key>; ++lane) count += lanes[lane] < key;
  return count;
}
ORTCY_INLINE Bytes replace_if(Bytes rank, Bytes cut, Bytes state, Bytes expected, Bytes next) {
  return ((rank > cut) & (state == expected)) ? next : state;
}

#endif
