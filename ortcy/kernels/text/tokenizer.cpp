#include "text/tokenizer.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "text/letter_case.hpp"

namespace ortcy::text {
namespace {

void split_characters(const Text& text, Tokens& tokens) {
  uint32_t* edges = with_room(tokens.edges, 2 * text.size());
  size_t count = 0;
  for (uint32_t at = 0; at < text.size(); ++count) {
    edges[2 * count] = at++;
    while (at < text.size() && continues_character(text.data()[at])) ++at;
    edges[2 * count + 1] = at;
  }
  tokens.count = count;
}

}  // namespace

Tokenizer::Tokenizer(const std::vector<int64_t>& ranges, int64_t min_length)
    : min_length_(min_length) {
  if (min_length < 1) throw std::invalid_argument("the least length of a token must be positive");
  if (ranges.empty() || ranges.size() % 2)
    throw std::invalid_argument("the token bytes must be pairs of a first and a last byte");
  for (size_t i = 0; i < ranges.size(); i += 2) {
    const int64_t first = ranges[i], last = ranges[i + 1];
    if (first < 0 || first > last || first > 128 || (last > 127 && last != 255))
      throw std::invalid_argument("the token bytes " + std::to_string(first) + " to " +
                                  std::to_string(last) + " are not a range of whole characters");
    beyond_ascii_ |= last == 255;
    ranges_.push_back({Bytes{} + static_cast<int8_t>(128 - first),
                       Bytes{} + static_cast<int8_t>(last - first - 128)});
  }
}

void Tokenizer::split(const Text& text, Tokens& tokens) const {
  if (ranges_.empty()) return split_characters(text, tokens);
  split_runs(text, tokens);
  if (min_length_ > 1) drop_short(text, tokens);
}

// Bit i says whether block[i] can be part of a token, for 64 bytes.
uint64_t Tokenizer::members(const char* block) const {
  using Wrapping = uint8_t __attribute__((vector_size(16)));
  Wrapping bytes[4];
  std::memcpy(bytes, block, sizeof bytes);
  Bytes outside[4] = {~Bytes{}, ~Bytes{}, ~Bytes{}, ~Bytes{}};
  for (const Range& range : ranges_) {
    for (int i = 0; i < 4; ++i) {
      const Wrapping shifted = bytes[i] + reinterpret_cast<Wrapping>(range.shift);
      outside[i] &= reinterpret_cast<Bytes>(shifted) > range.last;
    }
  }
  uint64_t eights[8], bits = 0;
  std::memcpy(eights, outside, sizeof eights);
  // The product gathers the top bits of eight bytes in the highest byte.
  for (int i = 0; i < 8; ++i)
    bits |= (eights[i] & 0x8080808080808080) * 0x0002040810204081 >> 56 << 8 * i;
  return ~bits;
}

// Tokens begin and end in turn wherever a byte's membership differs from that of the one before.
void Tokenizer::split_runs(const Text& text, Tokens& tokens) const {
  const size_t size = text.size();
  uint32_t* const edges = with_room(tokens.edges, size + 1);
  uint32_t* out = edges;
  uint64_t carry = 0;
  for (size_t at = 0; at <= size; at += 64) {
    uint64_t inside = members(text.data() + at);
    if (size - at < 64) inside &= (uint64_t{1} << (size - at)) - 1;
    for (uint64_t changes = inside ^ (inside << 1 | carry); changes; changes &= changes - 1)
      *out++ = static_cast<uint32_t>(at + __builtin_ctzll(changes));
    carry = inside >> 63;
  }
  tokens.count = (out - edges) / 2;
}

void Tokenizer::drop_short(const Text& text, Tokens& tokens) const {
  uint32_t* edges = tokens.edges.data();
  size_t kept = 0;
  for (size_t i = 0; i < tokens.count; ++i) {
    const uint32_t begin = edges[2 * i], end = edges[2 * i + 1];
    size_t length = end - begin;
    if (beyond_ascii_)
      length -= std::count_if(text.data() + begin, text.data() + end, continues_character);
    edges[2 * kept] = begin;
    edges[2 * kept + 1] = end;
    kept += length >= min_length_;
  }
  tokens.count = kept;
}

}  // namespace ortcy::text
