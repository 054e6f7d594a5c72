#include "text/city_hash.hpp"

#include <cstring>
#include <utility>

namespace ortcy::text {
namespace {

using Word = uint64_t;
constexpr Word kPrimes[] = {0xc3a5c85c97cb3127, 0xb492b66fbe98f273, 0x9ae16a3b2f90404f,
                            0xc949d7c7509e6557};

template <class T = Word>
Word read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

Word rotated(Word x, size_t bits) { return x >> bits | x << (64 - bits); }
Word folded(Word x) { return x ^ x >> 47; }

Word combined(Word first, Word second) {
  constexpr Word kFactor = 0x9ddfea08eb382d69;
  return folded((second ^ folded((first ^ second) * kFactor)) * kFactor) * kFactor;
}

struct Pair {
  Word low, high;
};

Word of_up_to_16(const char* bytes, size_t size) {
  if (size > 8) {
    const Word last = read(bytes + size - 8);
    return combined(read(bytes), rotated(last + size, size)) ^ last;
  }
  if (size >= 4)
    return combined(size + (read<uint32_t>(bytes) << 3), read<uint32_t>(bytes + size - 4));
  if (size == 0) return kPrimes[2];
  const Word head = read<uint8_t>(bytes) + (read<uint8_t>(bytes + size / 2) << 8);
  const Word tail = size + (read<uint8_t>(bytes + size - 1) << 2);
  return folded(head * kPrimes[2] ^ tail * kPrimes[3]) * kPrimes[2];
}

Word of_up_to_32(const char* bytes, size_t size) {
  const Word first = read(bytes) * kPrimes[1], second = read(bytes + 8);
  const Word last = read(bytes + size - 8) * kPrimes[2];
  return combined(
      rotated(first - second, 43) + rotated(last, 30) + read(bytes + size - 16) * kPrimes[0],
      first + rotated(second ^ kPrimes[3], 20) - last + size);
}

Pair seeded_half(const char* bytes, Word seed) {
  const Word one = seed + read(bytes), two = one + read(bytes + 8), three = two + read(bytes + 16);
  const Word last = read(bytes + 24);
  return {three + last,
          rotated(one + last, 52) + rotated(three, 31) + rotated(one, 37) + rotated(two, 7)};
}

Word of_up_to_64(const char* bytes, size_t size) {
  const Pair front = seeded_half(bytes, (size + read(bytes + size - 16)) * kPrimes[0]);
  const Pair back = seeded_half(bytes + size - 32, read(bytes + 16));
  const Word both =
      folded((front.low + back.high) * kPrimes[2] + (back.low + front.high) * kPrimes[0]);
  return folded(both * kPrimes[0] + front.high) * kPrimes[2];
}

Pair of_32_bytes(const char* bytes, Pair seeds) {
  const Word one = seeds.low + read(bytes), three = one + read(bytes + 8) + read(bytes + 16);
  const Word last = read(bytes + 24);
  return {three + last, rotated(seeds.high + one + last, 21) + rotated(three, 44) + one};
}

Word of_more(const char* bytes, size_t size) {
  const char* const end = bytes + size;
  Word y = read(end - 16) ^ kPrimes[1];
  Pair front = of_32_bytes(end - 64, {size, y});
  Pair back = of_32_bytes(end - 32, {size * kPrimes[1], kPrimes[0]});
  Word z = (read(end - 56) ^ kPrimes[0]) + folded(front.high) * kPrimes[1];
  Word x = rotated(z + read(bytes), 39) * kPrimes[1];
  y = rotated(y, 33) * kPrimes[1];
  for (; end - bytes > 64; bytes += 64) {
    x = rotated(x + y + front.low + read(bytes + 16), 37) * kPrimes[1] ^ back.high;
    y = rotated(y + front.high + read(bytes + 48), 42) * kPrimes[1] ^ front.low;
    z = rotated(z ^ back.low, 33);
    front = of_32_bytes(bytes, {front.high * kPrimes[1], x + back.low});
    back = of_32_bytes(bytes + 32, {z + back.high, y});
    std::swap(x, z);
  }
  return combined(combined(front.low, back.low) + folded(y) * kPrimes[1] + z,
                  combined(front.high, back.high) + x);
}

}  // namespace

int32_t city_hash(std::string_view text) {
  const size_t size = text.size();
  const auto hash = size <= 16   ? of_up_to_16
                    : size <= 32 ? of_up_to_32
                    : size <= 64 ? of_up_to_64
                                 : of_more;
  return int32_t(uint32_t(hash(text.data(), size)));
}

}  // namespace ortcy::text
