// A multiply-add with the same bits on every instruction set. It follows vector_math.inl.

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
