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

// 0 and -0 are one key, and so are all NaNs.
class NumberCodes {
 public:
  template <class T>
  NumberCodes(const T* numbers, size_t count) {
    std::vector<text::Key> keys(count);
    for (size_t i = 0; i < count; ++i) keys[i] = key_of(numbers[i]);
    table_ = table_of(keys);
    if constexpr (std::is_integral_v<T>) {
      are_consecutive_ = count > 0;
      for (size_t i = 0; i < count; ++i) are_consecutive_ &= keys[i].low == keys[0].low + i;
      if (are_consecutive_) first_ = keys[0].low, count_ = count;
    }
  }
  template <class T>
  int32_t operator()(T number) const {
    if constexpr (std::is_integral_v<T>)
      if (const uint64_t place = uint64_t(number) - first_; are_consecutive_)
        return place < count_ ? int32_t(place + 1) : 0;
    return int32_t(table_.value(table_.find(key_of(number))));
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
  uint64_t first_ = 0, count_ = 0;
};

}  // namespace ortcy::rows
