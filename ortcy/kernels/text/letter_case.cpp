#include "text/letter_case.hpp"

#include <cstring>
#include <stdexcept>

namespace ortcy::text {

CaseMap::CaseMap(const std::string& action, const std::vector<int64_t>& pairs)
    : pages_(kPointLimit / 128), shifts_(128) {
  if (action == "LOWER" || action == "UPPER") {
    first_letter_ = action == "LOWER" ? 'A' : 'a';
    letter_count_ = 26;
  } else if (action != "NONE") {
    throw std::invalid_argument("the case action is '" + action + "', not NONE, LOWER or UPPER");
  }
  if (pairs.size() % 2) throw std::invalid_argument("the case pairs have an odd number of values");
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const int64_t from = pairs[i], to = pairs[i + 1];
    if (from < 128 || !is_character(from) || !is_character(to))
      throw std::invalid_argument("the case pair (" + std::to_string(from) + ", " +
                                  std::to_string(to) +
                                  ") must map a character beyond ASCII to a character");
    uint16_t& page = pages_[from / 128];
    if (page == 0) {
      page = static_cast<uint16_t>(shifts_.size() / 128);
      shifts_.resize(shifts_.size() + 128);
    }
    shifts_[page * 128 + from % 128] = static_cast<int32_t>(to - from);
  }
}

bool CaseMap::change_ascii(Text& text) const {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  char* bytes = text.data();
  const size_t size = text.size();
  const uint8_t first = first_letter_, count = letter_count_;
  std::memset(bytes + size, 0, sizeof(Bytes));
  Bytes seen = {};
  for (size_t at = 0; at < size; at += sizeof(Bytes)) {
    Bytes block;
    std::memcpy(&block, bytes + at, sizeof block);
    seen |= block;
    block ^= reinterpret_cast<Bytes>(block - first < count) & 0x20;
    std::memcpy(bytes + at, &block, sizeof block);
  }
  uint64_t halves[2];
  std::memcpy(halves, &seen, sizeof seen);
  return ((halves[0] | halves[1]) & 0x8080808080808080) == 0;
}

bool CaseMap::apply(Text& text, Text& spare) const {
  if (change_ascii(text)) return true;
  const char* at = text.data();
  const char* const end = at + text.size();
  char* out = spare.reset(2 * text.size());  // two bytes may become four
  while (at < end) {
    uint64_t block;
    std::memcpy(&block, at, sizeof block);
    if (!(block & 0x80)) {
      // The text ends in zeros, so a run of ASCII may overshoot.
      const uint64_t high = block & 0x8080808080808080;
      const size_t run = high ? __builtin_ctzll(high) / 8 : 8;
      std::memcpy(out, &block, sizeof block);
      at += run;
      out += run;
      continue;
    }
    uint32_t point = 0;
    const size_t size = decode(at, end, point);
    if (size == 0) return false;
    at += size;
    out = encode(replacement(point), out);
  }
  spare.shorten(out - spare.data() - (at - end));
  std::swap(text, spare);
  return true;
}

}  // namespace ortcy::text
