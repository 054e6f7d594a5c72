#include "text/analyzer.hpp"

#include <algorithm>
#include <cstring>

#include "common/refuse.hpp"

namespace ortcy::text {
namespace {

constexpr uint32_t kCapitalSigma = 0x3A3, kFinalSigma = 0x3C2;
constexpr size_t kLongestReplacement = 64;  // bytes

Analyzer::Kind kind_named(const std::string& name) {
  if (name == "word") return Analyzer::Kind::Words;
  if (name == "char") return Analyzer::Kind::Characters;
  if (name != "char_wb") refuse("the analyzer is '", name, "', not word, char or char_wb");
  return Analyzer::Kind::CharactersOfWords;
}

// Moves past one character. False at bytes that are not UTF-8.
bool next_point(const char*& at, const char* end, uint32_t& point) {
  point = uint8_t(*at);
  const size_t size = point < 128 ? 1 : decode(at, end, point);
  at += size;
  return size > 0;
}

bool is_utf8(std::string_view text) {
  uint32_t point;
  for (const char *at = text.data(), *end = at + text.size(); at < end;)
    if (!next_point(at, end, point)) return false;
  return true;
}

}  // namespace

Analyzer::Analyzer(const AnalyzerAttributes& given)
    : kind_(kind_named(given.analyzer)),
      ascii_case_(given.lowers ? "LOWER" : "NONE", {}),
      drops_others_(given.drops_others),
      bounds_left_(given.bounded & 1),
      bounds_right_(given.bounded & 2),
      has_stop_words_(!given.stop_words.empty()),
      min_length_(size_t(given.min_token_length)),
      max_length_(size_t(given.max_token_length)),
      pages_(kPointLimit / 128),
      characters_(128),
      replacements_(given.replacements.begin(), given.replacements.end()) {
  if (given.min_token_length < 1 || given.max_token_length < given.min_token_length)
    refuse("1 <= min_token_length <= max_token_length must hold");
  if (given.changed.size() != replacements_.size())
    refuse("'changed' and 'replacements' differ in length");
  for (size_t i = 0; i < replacements_.size(); ++i) {
    const bool fits = replacements_[i].size() <= kLongestReplacement && is_utf8(replacements_[i]);
    if (given.changed[i] < 128 || !is_character(given.changed[i]) || !fits)
      refuse("replacement ", i, " must be a short text, for a character beyond ASCII");
    own_character(uint32_t(given.changed[i])).replacement = uint32_t(i + 1);
  }
  mark(given.word, kWord), mark(given.head, kHead), mark(given.body, kBody);
  mark(given.cased, kCased), mark(given.ignored, kIgnored);
  choose_ascii_tokenizer();

  std::vector<Key> keys;
  for (const std::string_view word : given.stop_words) keys.push_back(word_key(word));
  stop_words_ = KeyTable(std::move(keys));
  stop_spellings_ = Spellings(stop_words_, given.stop_words);
}

// Gives the point's page a copy of its own, if it still shares one.
Analyzer::Character& Analyzer::own_character(uint32_t point) {
  uint16_t& page = pages_[point / 128];
  if (page == 0) {
    page = uint16_t(characters_.size() / 128);
    characters_.resize(characters_.size() + 128);
  }
  return characters_[page * size_t(128) + point % 128];
}

void Analyzer::mark(const std::vector<int64_t>& ranges, Trait trait) {
  if (ranges.size() % 2 || !std::is_sorted(ranges.begin(), ranges.end()) ||
      (!ranges.empty() && (ranges[0] < 0 || ranges.back() > kPointLimit)))
    refuse("a class of characters must be increasing pairs of code points");
  for (size_t i = 0; i < ranges.size(); i += 2)
    for (int64_t point = ranges[i]; point < ranges[i + 1]; ++point)
      own_character(uint32_t(point)).traits |= trait;
}

void Analyzer::choose_ascii_tokenizer() {
  std::vector<int64_t> ranges;
  for (uint32_t byte = 0; byte < 128; ++byte) {
    const uint8_t traits = character(byte).traits;
    const bool is_body = traits & kBody, is_bounded = bounds_left_ || bounds_right_;
    if (is_body != bool(traits & kHead) || (is_bounded && is_body != bool(traits & kWord))) return;
    if (is_body && (ranges.empty() || ranges.back() != byte - 1))
      ranges.insert(ranges.end(), 2, byte);
    if (is_body) ranges.back() = byte;
  }
  if (!ranges.empty() && max_length_ >= INT32_MAX) ascii_tokenizer_.emplace(ranges, min_length_);
}

bool Analyzer::is_cased_after(const char* at, const char* end) const {
  for (uint32_t point; at < end && next_point(at, end, point);)
    if (!(character(point).traits & kIgnored)) return character(point).traits & kCased;
  return false;
}

bool Analyzer::prepare(Scratch& scratch) const {
  const char *at = scratch.text.data(), *const end = at + scratch.text.size();
  size_t size = 0, room = scratch.text.size() + kLongestReplacement;
  char* out = scratch.spare.reset(room);
  bool follows_cased = false;
  while (at < end) {
    const char* const begin = at;
    uint32_t point;
    if (!next_point(at, end, point)) return false;
    if (size + kLongestReplacement > room) out = scratch.spare.reset(room *= 2);
    const Character& own = character(point);
    if (point < 128) {
      out[size++] = char(point);
    } else if (point == kCapitalSigma && follows_cased && !is_cased_after(at, end)) {
      size = size_t(encode(kFinalSigma, out + size) - out);
    } else if (own.replacement) {
      const std::string& replacement = replacements_[own.replacement - 1];
      size += replacement.copy(out + size, replacement.size());
    } else if (!drops_others_) {
      std::memcpy(out + size, begin, 4);
      size += size_t(at - begin);
    }
    if (!(own.traits & kIgnored)) follows_cased = own.traits & kCased;
  }
  scratch.spare.shorten(size);
  std::swap(scratch.text, scratch.spare);
  return true;
}

// Lists each character's start and traits, and then the end, which has none. Returns their number.
size_t Analyzer::classify(Scratch& scratch) const {
  const char *const begin = scratch.text.data(), *const end = begin + scratch.text.size();
  uint32_t* const starts = with_room(scratch.starts, scratch.text.size() + 1);
  uint8_t* const traits = with_room(scratch.traits, scratch.text.size() + 1);
  size_t count = 0;
  for (const char* at = begin; at < end; ++count) {
    uint32_t point;
    starts[count] = uint32_t(at - begin);
    next_point(at, end, point);
    traits[count] = character(point).traits;
  }
  starts[count] = uint32_t(end - begin);
  traits[count] = 0;
  return count;
}

// As a regular expression matches: the longest run, cut back to a boundary if it needs one.
void Analyzer::match_words(Scratch& scratch) const {
  const size_t count = classify(scratch);
  const uint8_t* const traits = scratch.traits.data();
  const auto is_boundary = [&](size_t i) { return (traits[i] ^ (i ? traits[i - 1] : 0)) & kWord; };
  uint32_t* const edges = with_room(scratch.tokens.edges, 2 * count);
  size_t found = 0, run_end = 0, clear_from = 0, clear_to = 0;  // no boundary in (from, to]
  for (size_t first = 0; first < count; ++first) {
    if (!(traits[first] & kHead) || (bounds_left_ && !is_boundary(first))) continue;
    for (run_end = std::max(run_end, first + 1); traits[run_end] & kBody;) ++run_end;
    const size_t longest = first + std::min(run_end - first, max_length_);
    size_t end = longest;
    while (bounds_right_ && end >= first + min_length_ && !is_boundary(end))
      end = end > clear_from && end <= clear_to ? clear_from : end - 1;
    clear_from = end, clear_to = longest;
    if (end < first + min_length_) continue;
    edges[2 * found] = scratch.starts[first];
    edges[2 * found++ + 1] = scratch.starts[end];
    first = end - 1;
  }
  scratch.tokens.count = found;
}

void Analyzer::drop_stop_words(Scratch& scratch) const {
  Tokens& tokens = scratch.tokens;
  uint32_t* const ids = with_room(scratch.ids, tokens.count);
  stop_spellings_.identify(stop_words_, scratch.text, tokens, ids);
  size_t kept = 0;
  for (size_t i = 0; i < tokens.count; ++i) {
    tokens.edges[2 * kept] = tokens.edges[2 * i];
    tokens.edges[2 * kept + 1] = tokens.edges[2 * i + 1];
    kept += ids[i] == 0;
  }
  tokens.count = kept;
}

// Rewrites the white space, which is whatever is no word, and makes a token of each character.
void Analyzer::space_characters(Scratch& scratch) const {
  const size_t count = classify(scratch);
  const uint32_t* const starts = scratch.starts.data();
  const auto is_word = [&](size_t i) { return scratch.traits[i] & kWord; };
  char* const out = scratch.spare.reset(scratch.text.size() + count + 2);
  uint32_t* edges = with_room(scratch.tokens.edges, 2 * (2 * count + 2));
  uint32_t size = 0;
  const auto add = [&](const char* bytes, uint32_t length) {
    std::memcpy(out + size, bytes, 4);
    *edges++ = size;
    *edges++ = size += length;
  };
  constexpr char kSpace[4] = " ";
  for (size_t i = 0; i < count; ++i) {
    const bool starts_run = i == 0 || is_word(i - 1) != is_word(i);
    const bool ends_run = i + 1 == count || is_word(i + 1) != is_word(i);
    const bool pads = kind_ == Kind::CharactersOfWords;
    if (pads && is_word(i) && starts_run) add(kSpace, 1);
    if (is_word(i) || (!pads && starts_run && ends_run))
      add(scratch.text.data() + starts[i], starts[i + 1] - starts[i]);
    else if (!pads && starts_run)
      add(kSpace, 1);
    if (pads && is_word(i) && ends_run) add(kSpace, 1), add(kSpace, 0);
  }
  scratch.tokens.count = size_t(edges - scratch.tokens.edges.data()) / 2;
  scratch.spare.shorten(size);
  std::swap(scratch.text, scratch.spare);
}

bool Analyzer::split(Scratch& scratch) const {
  const bool is_ascii = ascii_case_.change_ascii(scratch.text);
  if (!is_ascii && !prepare(scratch)) return false;
  if (kind_ != Kind::Words) {
    space_characters(scratch);
    return true;
  }
  if (is_ascii && ascii_tokenizer_)
    ascii_tokenizer_->split(scratch.text, scratch.tokens);
  else
    match_words(scratch);
  if (has_stop_words_) drop_stop_words(scratch);
  return true;
}

}  // namespace ortcy::text
