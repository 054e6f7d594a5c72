// The vector types and primitives that all kernels share, for per_isa.hpp. They are written in the
// vector extensions of GCC and clang, with intrinsics only where those lack an operation. Each
// gives the same bits on every instruction set.

constexpr size_t kVectorBytes = ORTCY_VECTOR_BYTES;

// GCC warns that a vector loses `may_alias` as a template's argument. It is a plain value there.
#pragma GCC diagnostic ignored "-Wignored-attributes"

template <class T, size_t Count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Count * sizeof(T)), may_alias));
  typedef T Unaligned __attribute__((vector_size(Count * sizeof(T)), may_alias, aligned(1)));
};
template <class T>
constexpr size_t kLanes = kVectorBytes / sizeof(T);
// A whole register, unless `Count` asks for another number of lanes.
template <class T, size_t Count = kLanes<T>>
using Vector = typename VectorOf<T, Count>::Type;
// Unsigned integers as wide as T, for its bits.
template <class T>
using Bits = Vector<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <class T, size_t Count = kLanes<T>>
ORTCY_INLINE Vector<T, Count> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T, Count>::Unaligned*>(from);
}

template <class T>
ORTCY_INLINE void store(T* to, Vector<T> values) {
  *reinterpret_cast<typename VectorOf<T, kLanes<T>>::Unaligned*>(to) = values;
}

template <class T>
ORTCY_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};  // adding would lose the sign of -0
}

template <class T>
ORTCY_INLINE Vector<T> magnitude(Vector<T> x) {
  return Vector<T>(Bits<T>(x) << 1 >> 1);
}

#if defined(__x86_64__) && ORTCY_VECTOR_BYTES == 16
// The two low lanes of a fused multiply-add, without the instruction. The product is exact in
// double, and rounding the sum to an odd last bit makes the rounding to float the only one.
ORTCY_INLINE __m128 fused_pair(__m128 a, __m128 b, __m128 c) {
  using Pair = Vector<double>;
  const Pair product = _mm_cvtps_pd(a) * _mm_cvtps_pd(b), addend = _mm_cvtps_pd(c);
  const Pair sum = product + addend, part = sum - product;
  const Pair error = (product - (sum - part)) + (addend - part);
  const auto inexact = Bits<double>(magnitude<double>(error) > 0) & 1;
  const auto too_large = (Bits<double>(sum) ^ Bits<double>(error)) >> 63 & inexact;
  return _mm_cvtpd_ps(Pair((Bits<double>(sum) - too_large) | inexact));
}
#endif

// a * b + c. Floats round once, as in onnxruntime. Doubles round twice, for a processor without
// the instruction could not imitate it.
ORTCY_INLINE Vector<double> multiply_add(Vector<double> a, Vector<double> b, Vector<double> c) {
  return a * b + c;
}

ORTCY_INLINE Vector<float> multiply_add(Vector<float> a, Vector<float> b, Vector<float> c) {
#if ORTCY_VECTOR_BYTES == 64
  return _mm512_fmadd_ps(a, b, c);
#elif ORTCY_VECTOR_BYTES == 32
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#elif defined(__x86_64__)
  const __m128 low = fused_pair(a, b, c);
  return _mm_movelh_ps(low,
                       fused_pair(_mm_movehl_ps(a, a), _mm_movehl_ps(b, b), _mm_movehl_ps(c, c)));
#else
  for (size_t i = 0; i < kLanes<float>; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
  return c;
#endif
}

// `gather` looks up a word for each lane. `compress` writes the lanes that `chosen` has a bit for,
// one after the other, and may write anything to the rest of a vector. `expand` is its inverse, and
// keeps the other lanes of `others`.
#if ORTCY_VECTOR_BYTES == 64

ORTCY_INLINE Vector<uint32_t> gather(const void* table, Vector<uint32_t> index) {
  return Vector<uint32_t>(_mm512_mask_i32gather_epi32(__m512i{}, 0xFFFF, __m512i(index), table, 4));
}
ORTCY_INLINE void compress(float* to, uint32_t chosen, Vector<float> lanes) {
  _mm512_storeu_ps(to, _mm512_mask_compress_ps(lanes, __mmask16(chosen), lanes));
}
ORTCY_INLINE Vector<float> expand(const float* from, uint32_t chosen, Vector<float> others) {
  return _mm512_mask_expand_ps(others, __mmask16(chosen), load(from));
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

ORTCY_INLINE Vector<uint32_t> gather(const void* table, Vector<uint32_t> index) {
  return Vector<uint32_t>(
      _mm256_i32gather_epi32(static_cast<const int*>(table), __m256i(index), 4));
}
ORTCY_INLINE void compress(float* to, uint32_t chosen, Vector<float> lanes) {
  _mm256_storeu_ps(to, _mm256_permutevar8x32_ps(lanes, widened(kShuffles.compress[chosen])));
}
ORTCY_INLINE Vector<float> expand(const float* from, uint32_t chosen, Vector<float> others) {
  const __m256i index = widened(kShuffles.expand[chosen]);
  const __m256 spread = _mm256_permutevar8x32_ps(load(from), index);
  return _mm256_blendv_ps(spread, others, __m256(index));
}

#else

// How many of the four low bits of `chosen` are set below `lane`.
ORTCY_INLINE size_t chosen_before(uint32_t chosen, size_t lane) {
  return 0x32212110 >> 4 * (chosen & ((1 << lane) - 1)) & 3;
}

ORTCY_INLINE Vector<uint32_t> gather(const void* table, Vector<uint32_t> index) {
  for (size_t lane = 0; lane < kLanes<float>; ++lane)
    index[lane] = load<uint32_t, 1>(static_cast<const uint32_t*>(table) + index[lane])[0];
  return index;
}
ORTCY_INLINE void compress(float* to, uint32_t chosen, Vector<float> lanes) {
  for (size_t lane = 0; lane < kLanes<float>; ++lane) to[chosen_before(chosen, lane)] = lanes[lane];
}
ORTCY_INLINE Vector<float> expand(const float* from, uint32_t chosen, Vector<float> others) {
  const Vector<float> spread{from[0], from[chosen_before(chosen, 1)],
                             from[chosen_before(chosen, 2)], from[chosen_before(chosen, 3)]};
  return (Vector<uint32_t>{1, 2, 4, 8} & chosen) != 0 ? spread : others;
}

#endif
