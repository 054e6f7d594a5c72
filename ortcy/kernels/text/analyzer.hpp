// Prepares and splits a text as scikit-learn's vectorizers do. What it knows of Unicode comes from
// the model, so that the answers are those of the Python that trained it.
#pragma once

#include <optional>

#include "text/letter_case.hpp"
#include "text/tokenizer.hpp"

namespace ortcy::text {

// The attributes of the Documents operators that say how, unchecked. See FORMAT.md.
struct AnalyzerAttributes {
  std::string analyzer;
  bool lowers, drops_others;
  std::vector<int64_t> changed;
  std::vector<std::string_view> replacements, stop_words;
  std::vector<int64_t> word, head, body, cased, ignored;  // ranges of code points
  int64_t bounded, min_token_length, max_token_length;
};

class Analyzer {
 public:
  enum class Kind { Words, Characters, CharactersOfWords };
  struct Scratch {
    Text text, spare;
    Tokens tokens;
    std::vector<uint32_t> ids, starts;
    std::vector<uint8_t> traits;
  };

  // Throws std::invalid_argument.
  explicit Analyzer(const AnalyzerAttributes& attributes);

  Kind kind() const { return kind_; }
  // Prepares `scratch.text`, and lists its tokens. False if it is not UTF-8. With CharactersOfWords
  // each word has a space at both ends, and an empty token follows it.
  [[nodiscard]] bool split(Scratch& scratch) const;

 private:
  enum Trait : uint8_t { kWord = 1, kHead = 2, kBody = 4, kCased = 8, kIgnored = 16 };
  struct Character {
    uint32_t replacement = 0;  // 1 + its index, or 0
    uint8_t traits = 0;
  };

  const Character& character(uint32_t point) const {
    return characters_[pages_[point / 128] * size_t(128) + point % 128];
  }
  Character& own_character(uint32_t point);
  void mark(const std::vector<int64_t>& ranges, Trait trait);
  void choose_ascii_tokenizer();
  bool is_cased_after(const char* at, const char* end) const;
  bool prepare(Scratch& scratch) const;
  size_t classify(Scratch& scratch) const;
  void match_words(Scratch& scratch) const;
  void drop_stop_words(Scratch& scratch) const;
  void space_characters(Scratch& scratch) const;

  Kind kind_;
  CaseMap ascii_case_;
  bool drops_others_, bounds_left_, bounds_right_, has_stop_words_;
  size_t min_length_, max_length_;
  std::vector<uint16_t> pages_;  // for each 128 code points, their page of characters_
  std::vector<Character> characters_;
  std::vector<std::string> replacements_;
  std::optional<Tokenizer> ascii_tokenizer_;  // where a word is simply a run of bytes
  KeyTable stop_words_;
  Spellings stop_spellings_;
};

}  // namespace ortcy::text
