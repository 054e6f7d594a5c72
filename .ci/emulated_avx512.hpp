// The AVX-512 intrinsics that the kernels use, lane by lane as Intel specifies them. The compiler
// itself divides all other work on 64-byte vectors among narrower registers.
#pragma once

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>

namespace emulated {

template <class T, class V>
std::array<T, sizeof(V) / sizeof(T)> lanes(V vector) {
  return __builtin_bit_cast(decltype(lanes<T>(vector)), vector);
}

// The vector whose lane i is `lane(i)` if `mask` has that bit, and else that of `others`.
template <class T, class V, class Lane>
V vector_of(V others, uint64_t mask, Lane lane) {
  auto result = lanes<T>(others);
  for (size_t i = 0; i < result.size(); ++i)
    if (mask >> i & 1) result[i] = T(lane(i));
  return __builtin_bit_cast(V, result);
}

template <class T, class V, class Test>
uint64_t mask_of(V a, V b, Test test) {
  uint64_t mask = 0;
  const auto x = lanes<T>(a), y = lanes<T>(b);
  for (size_t i = 0; i < x.size(); ++i) mask |= uint64_t(test(x[i], y[i]) != 0) << i;
  return mask;
}

template <class T, int kPredicate, class V>
uint64_t compare(V a, V b) {
  static_assert(kPredicate == _CMP_NLE_UQ || kPredicate == _CMP_NGT_UQ);
  return mask_of<T>(a, b,
                    [](T x, T y) { return kPredicate == _CMP_NLE_UQ ? !(x <= y) : !(x > y); });
}

template <class T>
__m512i blend(uint64_t mask, __m512i a, __m512i b) {
  return vector_of<T>(a, mask, [&](size_t i) { return lanes<T>(b)[i]; });
}

template <class T>
__m512i permute(__m512i low, __m512i indices, __m512i high) {
  return vector_of<T>(low, ~0ull, [&](size_t i) {
    const size_t index = size_t(lanes<T>(indices)[i]), count = 64 / sizeof(T);
    return lanes<T>(index & count ? high : low)[index % count];
  });
}

// Each 16 bytes of the result take those of `a`, and then those of `b`.
template <class Narrow, class Wide>
__m512i pack(__m512i a, __m512i b) {
  return vector_of<Narrow>(a, ~0ull, [&](size_t i) {
    using Limits = std::numeric_limits<Narrow>;
    const size_t count = 16 / sizeof(Wide);
    const Wide wide = lanes<Wide>(i & count ? b : a)[i / (2 * count) * count + i % count];
    return std::clamp<Wide>(wide, Limits::min(), Limits::max());
  });
}

template <class V, class Quarter>
V broadcast(V others, uint64_t mask, Quarter quarter) {
  return vector_of<uint32_t>(others, mask,
                             [&](size_t i) { return lanes<uint32_t>(quarter)[i % 4]; });
}

inline __m512 multiply_add(__m512 a, __m512 b, __m512 c) {
  return vector_of<float>(a, ~0ull, [&](size_t i) { return std::fma(a[i], b[i], c[i]); });
}

inline __m512i multiply_pairs(__m512i a, __m512i b) {
  const auto x = lanes<int16_t>(a), y = lanes<int16_t>(b);
  return vector_of<uint32_t>(a, ~0ull, [&](size_t i) {
    return int64_t(x[2 * i]) * y[2 * i] + x[2 * i + 1] * y[2 * i + 1];
  });
}

inline __m512 compress(__m512 others, uint16_t mask, __m512 a) {
  for (size_t i = 0, next = 0; i < 16; ++i)
    if (mask >> i & 1) others[next++] = a[i];
  return others;
}

inline __m512 expand(__m512 others, uint16_t mask, __m512 a) {
  return vector_of<float>(others, mask, [&, next = 0](size_t) mutable { return a[next++]; });
}

inline __m512i gather(__m512i others, uint16_t mask, __m512i indices, const void* table,
                      int scale) {
  return vector_of<int32_t>(others, mask, [&](size_t i) {
    int32_t word;
    std::memcpy(&word,
                static_cast<const char*>(table) + int64_t(lanes<int32_t>(indices)[i]) * scale, 4);
    return word;
  });
}

inline __m512i widen(uint8_t mask, __m128i bytes) {
  return vector_of<int64_t>(__m512i{}, mask, [&](size_t i) { return lanes<uint8_t>(bytes)[i]; });
}

inline __m512i shuffle(__m512i table, __m512i indices) {
  const auto entries = lanes<uint8_t>(table), places = lanes<uint8_t>(indices);
  return vector_of<uint8_t>(table, ~0ull, [&](size_t i) {
    return places[i] & 128 ? 0 : entries[i / 16 * 16 + places[i] % 16];
  });
}

inline void store(float* to, __m512 values) { std::memcpy(to, &values, sizeof values); }

}  // namespace emulated

// clang's own header has some of these as macros.
#undef _mm512_cmp_pd_mask
#undef _mm512_cmp_ps_mask
#undef _mm512_cmpgt_epi32_mask
#undef _mm512_cmpgt_epi64_mask
#undef _mm512_cmpgt_epi8_mask
#undef _mm512_mask_cmp_pd_mask
#undef _mm512_mask_cmp_ps_mask
#undef _mm512_mask_cmpeq_epi8_mask
#undef _mm512_mask_i32gather_epi32

// clang-format off
#define _mm512_cmp_pd_mask(a, b, how) emulated::compare<double, how>(a, b)
#define _mm512_cmp_ps_mask(a, b, how) emulated::compare<float, how>(a, b)
#define _mm512_mask_cmp_pd_mask(mask, a, b, how) ((mask) & emulated::compare<double, how>(a, b))
#define _mm512_mask_cmp_ps_mask(mask, a, b, how) ((mask) & emulated::compare<float, how>(a, b))
#define _mm512_cmpgt_epi8_mask(a, b) emulated::mask_of<int8_t>(a, b, std::greater())
#define _mm512_cmpgt_epi32_mask(a, b) emulated::mask_of<int32_t>(a, b, std::greater())
#define _mm512_cmpgt_epi64_mask(a, b) emulated::mask_of<int64_t>(a, b, std::greater())
#define _mm512_mask_cmpeq_epi8_mask(mask, a, b) ((mask) & emulated::mask_of<int8_t>(a, b, std::equal_to()))
#define _mm512_test_epi32_mask(a, b) emulated::mask_of<int32_t>(a, b, std::bit_and())
#define _mm512_test_epi64_mask(a, b) emulated::mask_of<int64_t>(a, b, std::bit_and())
#define _mm512_mask_blend_epi32 emulated::blend<int32_t>
#define _mm512_mask_blend_epi64 emulated::blend<int64_t>
#define _mm512_mask_mov_epi8(others, mask, a) emulated::blend<int8_t>(mask, others, a)
#define _mm512_permutex2var_epi32 emulated::permute<int32_t>
#define _mm512_permutex2var_epi64 emulated::permute<int64_t>
#define _mm512_maskz_permutexvar_epi32(mask, indices, a) emulated::blend<int32_t>(mask, __m512i{}, emulated::permute<int32_t>(a, indices, a))
#define _mm512_packs_epi16 emulated::pack<int8_t, int16_t>
#define _mm512_packs_epi32 emulated::pack<int16_t, int32_t>
#define _mm512_mask_broadcast_f32x4 emulated::broadcast
#define _mm512_maskz_broadcast_f32x4(mask, a) emulated::broadcast(__m512{}, mask, a)
#define _mm512_maskz_broadcast_i32x4(mask, a) emulated::broadcast(__m512i{}, mask, a)
#define _mm512_fmadd_ps emulated::multiply_add
#define _mm512_madd_epi16 emulated::multiply_pairs
#define _mm512_mask_compress_ps emulated::compress
#define _mm512_mask_expand_ps emulated::expand
#define _mm512_mask_i32gather_epi32 emulated::gather
#define _mm512_maskz_cvtepu8_epi64 emulated::widen
#define _mm512_shuffle_epi8 emulated::shuffle
#define _mm512_storeu_ps emulated::store
// clang-format on
