// The narrowing loops of floats.cpp.

#include "common/simd.inl"

using Ints = Vector<int32_t>;
using Floats = Vector<float>;
using Bytes = Vector<int8_t>;
using Halves = Vector<uint16_t, kLanes<float>>;
constexpr size_t kStep = 4 * kLanes<float>;

ORTCY_INLINE Ints load_bits(const float* source) { return Ints(load(source)); }

// The lanes of four vectors, clamped to bytes, in an order that `in_order` undoes.
#if ORTCY_VECTOR_BYTES == 64
ORTCY_INLINE Bytes pack(Ints a, Ints b, Ints c, Ints d) {
  return (Bytes)_mm512_packs_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b),
                                   _mm512_packs_epi32((__m512i)c, (__m512i)d));
}
ORTCY_INLINE Bytes in_order(Bytes packed) {
  const Ints from = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return (Bytes)_mm512_maskz_permutexvar_epi32(0xFFFF, (__m512i)from, (__m512i)packed);
}
#elif ORTCY_VECTOR_BYTES == 32
ORTCY_INLINE Bytes pack(Ints a, Ints b, Ints c, Ints d) {
  return (Bytes)_mm256_packs_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b),
                                   _mm256_packs_epi32((__m256i)c, (__m256i)d));
}
ORTCY_INLINE Bytes in_order(Bytes packed) {
  return (Bytes)_mm256_permutevar8x32_epi32((__m256i)packed, (__m256i)Ints{0, 4, 1, 5, 2, 6, 3, 7});
}
#else
ORTCY_INLINE Bytes pack(Ints a, Ints b, Ints c, Ints d) {
#if defined(__x86_64__)
  return (Bytes)_mm_packs_epi16(_mm_packs_epi32((__m128i)a, (__m128i)b),
                                _mm_packs_epi32((__m128i)c, (__m128i)d));
#elif defined(__aarch64__)
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(int32x4_t(a)), int32x4_t(b));
  const int16x8_t high = vqmovn_high_s32(vqmovn_s32(int32x4_t(c)), int32x4_t(d));
  return (Bytes)vqmovn_high_s16(vqmovn_s16(low), high);
#else
  const Ints parts[] = {a, b, c, d};
  int32_t lanes[kStep];
  __builtin_memcpy(lanes, parts, sizeof lanes);
  Bytes packed{};
  for (size_t i = 0; i < kStep; ++i)
    packed[i] = static_cast<int8_t>(std::clamp(lanes[i], -128, 127));
  return packed;
#endif
}
ORTCY_INLINE Bytes in_order(Bytes packed) { return packed; }
#endif

// Rounds magnitudes to their codes, plus `kOffset`. Adding 2^kDropped times a value's power of two
// pushes the unwanted bits off the end, so the adder does the rounding and the sum's low bits are
// the significand. All subnormal results use the power of the smallest normal value.
template <class Format, int kOffset>
ORTCY_INLINE Ints round_magnitudes(Ints bits, Ints limit, Ints smallest_normal) {
  constexpr int kDropped = Format::kDropped, kFirstPower = Format::kSmallestNormal >> kDropped;
  const Ints magnitude = bits & int{kMagnitude};
  const Ints clamped = magnitude < limit ? magnitude : limit;
  const Ints power = (clamped > smallest_normal ? clamped : smallest_normal) & int{kInfinity};
  const Ints pusher = power + (kDropped << 23);
  const Ints significand = (Ints)((Floats)clamped + (Floats)pusher) - pusher;
  const Ints codes = significand + (power >> kDropped) + (kOffset - kFirstPower);
  const Ints nan = ((magnitude >> kDropped & int{Format::kPayload}) | int{Format::kNaN}) + kOffset;
  return magnitude > int{kInfinity} ? nan : codes;
}

// Each of these encodes kStep values. Float8 codes travel less 128, to fit the signed packing,
// which also keeps the signs of the floats' own bits.
template <class Format>
ORTCY_INLINE void encode_step(Format, const float* source, uint8_t* target, Ints limit,
                              Ints normal) {
  const Ints a = load_bits(source), b = load_bits(source + kLanes<float>);
  const Ints c = load_bits(source + 2 * kLanes<float>), d = load_bits(source + 3 * kLanes<float>);
  constexpr int8_t kTop = -128;
  const Bytes codes = kTop ^ pack(round_magnitudes<Format, kTop>(a, limit, normal),
                                  round_magnitudes<Format, kTop>(b, limit, normal),
                                  round_magnitudes<Format, kTop>(c, limit, normal),
                                  round_magnitudes<Format, kTop>(d, limit, normal));
  Bytes signs = pack(a, b, c, d) & kTop;
  if constexpr (Format::kUnsignedZero) signs = codes == 0 ? codes : signs;
  const Bytes result = in_order(codes | signs);
  __builtin_memcpy(target, &result, sizeof result);
}

ORTCY_INLINE void encode_step(Float16, const float* source, uint16_t* target,
                              [[maybe_unused]] Ints limit, [[maybe_unused]] Ints normal) {
#if ORTCY_VECTOR_BYTES > 16
  for (size_t i = 0; i < kStep; i += 8) {
    const __m128i codes = _mm256_cvtps_ph(_mm256_loadu_ps(source + i), _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
  for (size_t i = 0; i < kStep; i += kLanes<float>) {
    const float16x4_t codes = vcvt_f16_f32(vld1q_f32(source + i));
#else
  for (size_t i = 0; i < kStep; i += kLanes<float>) {
    const Ints bits = load_bits(source + i), signs = bits >> 16 & 0x8000;
    const Halves codes =
        __builtin_convertvector(round_magnitudes<Float16, 0>(bits, limit, normal) | signs, Halves);
#endif
    __builtin_memcpy(target + i, &codes, sizeof codes);
  }
}

template <class Format>
void encode_all(const float* source, void* target, size_t count, bool saturate) {
  constexpr size_t kAhead = 4096;  // bytes: the processor's own prefetching stops at each page
  auto* codes = static_cast<typename Format::Code*>(target);
  // Given a constant, GCC turns each maximum into a comparison and several blends.
  const volatile int32_t smallest_normal = Format::kSmallestNormal;
  const Ints limit = Ints{} + Format::limit(saturate), normal = Ints{} + int32_t{smallest_normal};
  size_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    for (size_t line = 0; line < kStep; line += 16)
      __builtin_prefetch(reinterpret_cast<const char*>(source + i + line) + kAhead);
    encode_step(Format(), source + i, codes + i, limit, normal);
  }
  if (i == count) return;
  float last[kStep] = {};
  typename Format::Code last_codes[kStep];
  std::copy(source + i, source + count, last);
  encode_step(Format(), last, last_codes, limit, normal);
  std::copy_n(last_codes, count - i, codes + i);
}

void encode_bfloat16(const float* __restrict source, uint16_t* __restrict target, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const uint32_t bits = bits_of(source[i]), rounded = bits + 0x7FFF + (bits >> 16 & 1);
    const bool nan = (bits & kMagnitude) > kInfinity;
    target[i] = static_cast<uint16_t>(pick(nan, bits | kQuietNaN, rounded) >> 16);
  }
}

void narrow_any(FloatType type, const float* source, void* target, size_t count, bool saturate) {
  switch (type) {
    case FloatType::Float: std::copy_n(source, count, static_cast<float*>(target)); return;
    case FloatType::Float16: return encode_all<Float16>(source, target, count, false);
    case FloatType::BFloat16: return encode_bfloat16(source, static_cast<uint16_t*>(target), count);
    case FloatType::E4M3FN: return encode_all<E4M3FN>(source, target, count, saturate);
    case FloatType::E4M3FNUZ: return encode_all<E4M3FNUZ>(source, target, count, saturate);
    case FloatType::E5M2: return encode_all<E5M2>(source, target, count, saturate);
    case FloatType::E5M2FNUZ: return encode_all<E5M2FNUZ>(source, target, count, saturate);
  }
}
