// Checks UTF-8 and changes its case, with no help from the machine's locales.
#pragma once

#include "text/utf8.hpp"
#include "text/words.hpp"

namespace ortcy::text {

// Maps one code point to one, as towlower and towupper do.
class CaseMap {
 public:
  // `action`, which is NONE, LOWER or UPPER, says what becomes of ASCII letters. `pairs` lists
  // other code points, each followed by its replacement. Throws std::invalid_argument.
  CaseMap(const std::string& action, const std::vector<int64_t>& pairs);

  // False if the text is not UTF-8. May swap it with `spare`.
  [[nodiscard]] bool apply(Text& text, Text& spare) const;
  // Changes the case of ASCII letters. True if the text has no other characters.
  bool change_ascii(Text& text) const;

 private:
  uint32_t replacement(uint32_t point) const {
    return point + shifts_[pages_[point / 128] * 128 + point % 128];
  }

  uint8_t first_letter_ = 0, letter_count_ = 0;
  std::vector<uint16_t> pages_;  // for each 128 code points, their page of shifts_
  std::vector<int32_t> shifts_;  // page 0 changes nothing
};

}  // namespace ortcy::text
