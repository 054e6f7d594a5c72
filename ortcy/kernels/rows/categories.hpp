// Gives each of a column's keys its code: 1 for the first key, and so on, and 0 for any other.
#pragma once

#include <cmath>
#include <cstring>
#include <string>
#include <type_traits>

#include "text/words.hpp"

namespace ortcy::rows {

class TextCodes {
 public:
  TextCodes(const std::string* keys, size_t count);
  int32_t operator()(std::string_view text) const {
    return text.size() > longest_ ? 0 : int32_t(table_.value(spellings_.identify(table_, text)));
  }

 private:
  text::KeyTable table_;
  text::Spellings spellings_;
  size_t longest_ = 0;
};

struct Instruction;
// The codes of each column that an instruction loads.
std::vector<TextCodes> text_codes_of(const Instruction& load);

// 0 and -0 are one key, and so are all NaNs.
class NumberCodes {
 public:
  template <class T>
  NumberCodes(const T* numbers, size_t count) {
    std::vector<text::Key> keys(count);
    for (size_t i = 0; i < count; ++i) keys[i] = key_of(numbers[i]);
    table_ = table_of(keys);
    are_consecutive_ = count > 0 && numbers[0] >= -kSmall && numbers[0] <= kSmall;
    first_ = are_consecutive_ ? int32_t(numbers[0]) : 0, count_ = int32_t(count);
    for (size_t i = 0; i < count; ++i) are_consecutive_ &= numbers[i] == T(first_ + int32_t(i));
    are_consecutive_ &= count_ <= kSmall;
  }
  template <class T>
  void encode(const T* numbers, size_t count, int32_t* __restrict codes) const {
    if (are_consecutive_) {
      const int32_t before = first_ - 1;
      const T lowest = T(before), highest = T(before + count_);
      for (size_t i = 0; i < count; ++i) {
        const T above = numbers[i] > lowest ? numbers[i] : lowest;
        const int32_t whole = int32_t(above < highest ? above : highest);
        codes[i] = (whole - before) & -int32_t(T(whole) == numbers[i]);
      }
      return;
    }
    for (size_t i = 0; i < count; ++i) codes[i] = int32_t(table_.guess(key_of(numbers[i])));
    for (size_t i = 0; i < count; ++i)
      codes[i] = int32_t(table_.value(table_.confirm(uint32_t(codes[i]), key_of(numbers[i]))));
  }

  // Of keys that repeat, the last counts.
  static text::KeyTable table_of(const std::vector<text::Key>& keys);

 private:
  template <class T>
  static text::Key key_of(T number) {
    uint64_t bits = 0;
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(number)) return {0, 1};
      number += 0;
    }
    std::memcpy(&bits, &number, sizeof number);
    return {bits, 0};
  }

  text::KeyTable table_;
  bool are_consecutive_ = false;  // as indices are, which need no table
  static constexpr int32_t kSmall = 1 << 22;
  int32_t first_, count_;
};

}  // namespace ortcy::rows
