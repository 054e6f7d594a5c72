#include "text/words.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

namespace ortcy::text {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr size_t kLongestInline = 11;
constexpr size_t kUnset = SIZE_MAX;

// For each length, the bits of a key that hold the word.
constexpr auto kWordBits = [] {
  std::array<Key, kLongestInline + 1> masks{};
  for (size_t size = 1; size <= kLongestInline; ++size) {
    masks[size] = masks[size - 1];
    if (size <= 8)
      masks[size].low |= uint64_t{0xFF} << 8 * (size - 1);
    else
      masks[size].high |= uint32_t{0xFF} << 8 * (size - 9);
  }
  return masks;
}();

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Reads 12 bytes whatever the size. The top byte of the key is the size.
Key short_key(const char* bytes, uint32_t size) {
  return {load<uint64_t>(bytes) & kWordBits[size].low,
          (load<uint32_t>(bytes + 8) & kWordBits[size].high) | size << 24};
}

// A hash of the word, and its size, so that two words with one key are equally long.
Key long_key(std::string_view word) {
  uint64_t code = 0xE7037ED1A0B428DB;
  for (size_t at = 0; at < word.size(); at += 8) {
    const auto block = load<uint64_t>(word.data() + std::min(at, word.size() - 8));
    code = folded_product(code ^ block, 0x8EBC6AF09C88C6E3);
  }
  return {code, static_cast<uint32_t>(word.size()) | 0x80000000};
}

void check_size(size_t size) {
  if (size >= INT32_MAX) throw std::invalid_argument("a text has 2 GiB or more; split it");
}

}  // namespace

char* Text::reset(size_t size) {
  check_size(size);
  size_ = size;
  return with_room(bytes_, size + kSlack);
}

Key word_key(std::string_view word) {
  check_size(word.size());
  if (word.size() > kLongestInline) return long_key(word);
  // As short_key, from loads that overlap instead of reading past the end.
  const char* const bytes = word.data();
  const auto size = static_cast<uint32_t>(word.size());
  const auto at = [&](auto piece, uint32_t place) {
    return uint64_t(load<decltype(piece)>(bytes + place)) << 8 * place;
  };
  if (size >= 8) {
    const uint64_t rest = uint64_t(load<uint32_t>(bytes + size - 4)) >> 8 * (12 - size);
    return {load<uint64_t>(bytes), uint32_t(rest) | size << 24};
  }
  if (size >= 4) return {at(uint32_t(), 0) | at(uint32_t(), size - 4), size << 24};
  if (size == 0) return {0, 0};
  return {at(uint8_t(), 0) | at(uint8_t(), size / 2) | at(uint8_t(), size - 1), size << 24};
}

Spellings::Spellings(const KeyTable& table, const std::vector<std::string_view>& words)
    : begins_(table.id_limit(), kUnset) {
  for (const std::string_view word : words) {
    if (word.size() <= kLongestInline) continue;
    size_t& begin = begins_[table.find(long_key(word))];
    if (begin == kUnset) {
      begin = long_words_.size();
      long_words_ += word;
    } else if (!identify(table, word)) {
      throw std::invalid_argument("two words of the pool have one hash; turn acceleration off");
    }
  }
}

uint32_t Spellings::identify(const KeyTable& table, std::string_view word) const {
  const uint32_t id = table.find(word_key(word));
  if (id == 0 || word.size() <= kLongestInline) return id;
  return std::memcmp(long_words_.data() + begins_[id], word.data(), word.size()) == 0 ? id : 0;
}

void Spellings::identify(const KeyTable& table, const Text& text, const Tokens& tokens,
                         uint32_t* __restrict ids) const {
  const uint32_t* edges = tokens.edges.data();
  const char* bytes = text.data();
  const size_t count = tokens.count;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t size = std::min<uint32_t>(edges[2 * i + 1] - edges[2 * i], kLongestInline);
    ids[i] = table.guess(short_key(bytes + edges[2 * i], size));
  }
  for (size_t i = 0; i < count; ++i) {
    const char* word = bytes + edges[2 * i];
    const uint32_t size = edges[2 * i + 1] - edges[2 * i];
    if (__builtin_expect(size <= kLongestInline, true))
      ids[i] = table.confirm(ids[i], short_key(word, size));
    else
      ids[i] = identify(table, {word, size});
  }
}

}  // namespace ortcy::text
