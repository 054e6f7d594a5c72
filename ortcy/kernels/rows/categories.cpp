#include "rows/categories.hpp"

#include <algorithm>

namespace ortcy::rows {

text::KeyTable NumberCodes::table_of(const std::vector<text::Key>& keys) {
  text::KeyTable table(keys);
  for (size_t i = 0; i < keys.size(); ++i) table.value(table.find(keys[i])) = uint32_t(i + 1);
  return table;
}

TextCodes::TextCodes(const std::string* words, size_t count) {
  std::vector<text::Key> keys(count);
  for (size_t i = 0; i < count; ++i) {
    keys[i] = text::word_key(words[i]);
    longest_ = std::max(longest_, words[i].size());
  }
  table_ = NumberCodes::table_of(keys);
  spellings_ = text::Spellings(table_, {words, words + count});
}

}  // namespace ortcy::rows
