// Elementary functions on whole vectors, for per_isa.hpp. They use only IEEE's basic operations and
// fuse none, so every width gives the same bits. Needs <limits>.

#include "common/simd.inl"

template <class T>
constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
template <class T>
constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;
// Adding this rounds to an integer, and leaves that integer in the low bits.
template <class T>
constexpr T kRounder = T(uint64_t(3) << (kFractionBits<T> - 1));
// ln 2 in two parts, of which the first times any exponent is exact.
template <class T>
constexpr T kLn2High = T(sizeof(T) == 4 ? 0.693359375 : 0.6931471803691238);
template <class T>
constexpr T kLn2Low = T(sizeof(T) == 4 ? -2.12194440e-4 : 1.9082149292705877e-10);

// 2^n for whole n within the normal exponents.
template <class T>
ORTCY_INLINE Vector<T> power_of_two(Vector<T> n) {
  return Vector<T>((Bits<T>(n + kRounder<T>) + kExponentBias<T>) << kFractionBits<T>);
}

// Splits exp(x) into 2^n * (1 + result), by the Taylor series of what is left of x.
template <class T>
ORTCY_INLINE Vector<T> split_exponential(Vector<T> x, Vector<T>& n) {
  n = (x * T(1.4426950408889634) + kRounder<T>)-kRounder<T>;
  const Vector<T> r = (x - n * kLn2High<T>)-n * kLn2Low<T>, square = r * r;
  Vector<T> series = r * (T(1) / 5040) + T(1) / 720;
  if constexpr (sizeof(T) == 8) {
    Vector<T> rest = r * (1.0 / 6227020800) + 1.0 / 479001600;
    rest = rest * square + (r * (1.0 / 39916800) + 1.0 / 3628800);
    rest = rest * square + (r * (1.0 / 362880) + 1.0 / 40320);
    series = rest * square + series;
  }
  series = series * square + (r * (T(1) / 120) + T(1) / 24);
  series = series * square + (r * (T(1) / 6) + T(0.5));
  return series * square + r;
}

// exp(x) for x <= 0, to 2 ulp. NaN stays NaN, and what would be subnormal, and so slow, is 0.
template <class T>
ORTCY_INLINE Vector<T> exp_of_nonpositive(Vector<T> x) {
  const auto vanishes = x < T(sizeof(T) == 4 ? -87 : -708);
  Vector<T> n;
  const Vector<T> excess = split_exponential<T>(vanishes ? Vector<T>{} : x, n);
  return vanishes ? Vector<T>{} : (excess + 1) * power_of_two<T>(n);
}

template <class T>
ORTCY_INLINE Vector<T> exponential(Vector<T> x) {
  constexpr T kBeyondRange = sizeof(T) == 4 ? 110 : 760;
  x = x > kBeyondRange ? splat(kBeyondRange) : x;
  x = x < -kBeyondRange ? splat(-kBeyondRange) : x;
  Vector<T> n;
  const Vector<T> excess = split_exponential<T>(x, n);
  // Two factors, since 2^n itself may overflow or be subnormal.
  const Vector<T> half = (n * T(0.5) + kRounder<T>)-kRounder<T>;
  return (excess + 1) * power_of_two<T>(half) * power_of_two<T>(n - half);
}

// Like onnxruntime's, it takes the lower half as 1 - p, so far below 0 it is exactly 0.
template <class T>
ORTCY_INLINE Vector<T> logistic(Vector<T> x) {
  const Vector<T> p = 1 / (1 + exp_of_nonpositive<T>(-magnitude<T>(x)));
  return x < 0 ? 1 - p : p;
}

template <class T>
ORTCY_INLINE Vector<T> hyperbolic_tangent(Vector<T> x) {
  const Vector<T> size = magnitude<T>(x);
  Vector<T> n;
  const Vector<T> excess = split_exponential<T>(size > 20 ? splat(T(-40)) : -2 * size, n);
  // exp(-2|x|) - 1, without the cancellation near 0.
  const Vector<T> scale = power_of_two<T>(n), t = scale * excess + (scale - 1);
  return Vector<T>(Bits<T>(magnitude<T>(t / (t + 2))) | (Bits<T>(x) ^ Bits<T>(size)));
}

// With x = 2^n * m and m near 1, log(m) is 2 * atanh(s) for s = (m - 1) / (m + 1).
template <class T>
ORTCY_INLINE Vector<T> logarithm(Vector<T> x) {
  using Limits = std::numeric_limits<T>;
  const auto is_tiny = x < Limits::min();
  const Bits<T> bits = Bits<T>(is_tiny ? x * T(0x1p60) : x), one = Bits<T>(splat(T(1)));
  // The shift makes the exponent step up where m would reach the square root of 2.
  const Bits<T> exponent =
      (bits + (one - Bits<T>(splat(T(0.7071067811865476))))) >> kFractionBits<T>;
  const Vector<T> m = Vector<T>(bits - (exponent << kFractionBits<T>)+one);
  Vector<T> n = Vector<T>(Bits<T>(splat(kRounder<T>)) + exponent) - kRounder<T>;
  n -= is_tiny ? splat(T(kExponentBias<T> + 60)) : splat(T(kExponentBias<T>));
  const Vector<T> s = (m - 1) / (m + 1), square = s * s;
  Vector<T> series{};
  for (int power = sizeof(T) == 4 ? 9 : 21; power > 1; power -= 2)
    series = (series + T(2) / T(power)) * square;
  const Vector<T> result = n * kLn2High<T> + ((n * kLn2Low<T> + s * series) + 2 * s);
  const Vector<T> special = x == 0 ? splat(-Limits::infinity()) : splat(Limits::quiet_NaN());
  return x > 0 ? (x < Limits::infinity() ? result : x) : special;
}
