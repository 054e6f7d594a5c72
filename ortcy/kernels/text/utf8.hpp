// Code points to and from UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ortcy::text {

inline constexpr int64_t kPointLimit = 0x110000;

inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

inline bool is_character(int64_t point) {
  return point >= 0 && point < kPointLimit && (point < 0xD800 || point > 0xDFFF);
}

inline size_t encoded_size(uint32_t point) {
  return 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
}

// Reads a sequence of two bytes or more and returns its size, or 0 if it is not valid.
inline size_t decode(const char* at, const char* end, uint32_t& point) {
  const auto lead = static_cast<uint8_t>(*at);
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC0 || lead > 0xF4 || size > static_cast<size_t>(end - at)) return 0;
  point = lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) {
    if (!continues_character(at[i])) return 0;
    point = point << 6 | (at[i] & 0x3F);
  }
  return is_character(point) && encoded_size(point) == size ? size : 0;
}

inline char* encode(uint32_t point, char* out) {
  const size_t size = encoded_size(point);
  for (size_t i = size - 1; i > 0; --i, point >>= 6)
    out[i] = static_cast<char>(0x80 | (point & 0x3F));
  out[0] = static_cast<char>(size == 1 ? point : 0xFF00 >> size | point);
  return out + size;
}

}  // namespace ortcy::text
