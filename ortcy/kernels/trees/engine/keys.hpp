// Keys: integers that sort as the floating-point values do, with room for NaN at either end.
// On keys, every ordered split mode is the one comparison `key > cut`.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace ortcy::trees {

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

// No number maps to either of these, so they can stand for NaN.
template <class T>
inline constexpr KeyOf<T> kLowestKey = std::numeric_limits<KeyOf<T>>::min();
template <class T>
inline constexpr KeyOf<T> kHighestKey = std::numeric_limits<KeyOf<T>>::max();

template <class To, class From>
inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
inline constexpr KeyOf<T> kInfinityKey = sizeof(T) == 4 ? 0x7F800000 : KeyOf<T>(0x7FF0000000000000);

// Negating a number negates its key. Free of branches, so that loops over it become vector code.
template <class T>
inline KeyOf<T> to_key(T value, KeyOf<T> missing) {
  using Key = KeyOf<T>;
  const Key bits = bit_cast<Key>(value + T(0));  // flushes a denormal, where the thread does
  const Key magnitude = bits & kHighestKey<T>, sign = bits >> std::numeric_limits<Key>::digits;
  const Key key = (magnitude ^ sign) - sign, is_nan = -Key(magnitude > kInfinityKey<T>);
  return key ^ ((key ^ missing) & is_nan);
}

}  // namespace ortcy::trees
