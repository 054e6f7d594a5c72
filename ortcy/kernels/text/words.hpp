// The tokens of a text, and their ids in a pool of strings.
#pragma once

#include <string>
#include <string_view>

#include "text/key_table.hpp"
#include "text/row.hpp"

namespace ortcy::text {

// A text, followed by enough memory that loops may read whole blocks past its end.
class Text {
 public:
  static constexpr size_t kSlack = 64;

  // Makes room for `size` bytes, which the caller then writes. Refuses 2 GiB or more.
  char* reset(size_t size);
  void shorten(size_t size) { size_ = size; }

  char* data() { return bytes_.data(); }
  const char* data() const { return bytes_.data(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {data(), size_}; }

 private:
  std::vector<char> bytes_;
  size_t size_ = 0;
};

// Token i is the bytes from edges[2 * i] to edges[2 * i + 1] of a Text.
struct Tokens {
  std::vector<uint32_t> edges;
  size_t count = 0;
};

// The key of a word of up to 11 bytes is those bytes. A longer word's key is a hash, so a match
// must be confirmed against Spellings.
Key word_key(std::string_view word);

class Spellings {
 public:
  Spellings() = default;
  // `table` holds the word_key of each of `words`.
  Spellings(const KeyTable& table, const std::vector<std::string_view>& words);

  void identify(const KeyTable& table, const Text& text, const Tokens& tokens, uint32_t* ids) const;
  uint32_t identify(const KeyTable& table, std::string_view word) const;

 private:
  std::string long_words_;
  std::vector<size_t> begins_;  // by id
};

}  // namespace ortcy::text
