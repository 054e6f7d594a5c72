// Counts n-grams by their hash, as scikit-learn's HashingVectorizer does.
#pragma once

#include "text/analyzer.hpp"

namespace ortcy::text {

struct NgramHasher {
  struct Scratch {
    std::string ngram;
    std::vector<uint64_t> entries;  // a column, and in the lowest bit whether it is negative
  };

  // A column whose signs cancel stays in `row`, as 0.
  void count(Analyzer::Kind kind, const Text& text, const Tokens& tokens, Scratch& scratch,
             Row<float>& row) const;

  size_t min_length, max_length;
  uint32_t width;
  bool alternates;
};

}  // namespace ortcy::text
