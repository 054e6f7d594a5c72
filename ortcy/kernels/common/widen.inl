// The widening loops of floats.cpp. They have no branches, and the compiler vectorises them.

template <class Format>
void decode_all(const void* source, float* __restrict target, size_t begin, size_t end) {
  const auto* __restrict codes = static_cast<const typename Format::Code*>(source);
  for (size_t i = begin; i < end; ++i) target[i] = Format::decode(codes[i]);
}

void decode_float16(const void* source, float* target, size_t count) {
  size_t i = 0;
#if ORTCY_VECTOR_BYTES > 16
  for (; i + 8 <= count; i += 8) {
    const __m128i codes = _mm_loadu_si128(static_cast<const __m128i*>(source) + i / 8);
    _mm256_storeu_ps(target + i, _mm256_cvtph_ps(codes));
  }
#elif defined(__aarch64__)
  for (; i + 4 <= count; i += 4) {
    const uint16x4_t codes = vld1_u16(static_cast<const uint16_t*>(source) + i);
    vst1q_f32(target + i, vcvt_f32_f16(vreinterpret_f16_u16(codes)));
  }
#endif
  decode_all<Float16>(source, target, i, count);
}

void widen_any(FloatType type, const void* source, float* target, size_t count) {
  switch (type) {
    case FloatType::Float: std::copy_n(static_cast<const float*>(source), count, target); return;
    case FloatType::Float16: return decode_float16(source, target, count);
    case FloatType::BFloat16: return decode_all<BFloat16>(source, target, 0, count);
    case FloatType::E4M3FN: return decode_all<E4M3FN>(source, target, 0, count);
    case FloatType::E4M3FNUZ: return decode_all<E4M3FNUZ>(source, target, 0, count);
    case FloatType::E5M2: return decode_all<E5M2>(source, target, 0, count);
    case FloatType::E5M2FNUZ: return decode_all<E5M2FNUZ>(source, target, 0, count);
  }
}
