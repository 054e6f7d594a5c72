#include "text/hashing.hpp"

#include <algorithm>
#include <cstring>

namespace ortcy::text {
namespace {

uint32_t rotated(uint32_t x, int bits) { return x << bits | x >> (32 - bits); }
uint32_t scrambled(uint32_t block) { return rotated(block * 0xcc9e2d51, 15) * 0x1b873593; }

// MurmurHash3, in its 32-bit form with the seed 0.
int32_t murmur_hash(std::string_view text) {
  uint32_t hash = 0, block;
  size_t at = 0;
  for (; at + 4 <= text.size(); at += 4) {
    std::memcpy(&block, text.data() + at, 4);
    hash = rotated(hash ^ scrambled(block), 13) * 5 + 0xe6546b64;
  }
  block = 0;
  for (size_t i = text.size(); i > at; --i) block = block << 8 | uint8_t(text[i - 1]);
  hash ^= scrambled(block) ^ uint32_t(text.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return int32_t(hash ^ hash >> 16);
}

}  // namespace

void NgramHasher::count(Analyzer::Kind kind, const Text& text, const Tokens& tokens,
                        Scratch& scratch, Row<float>& row) const {
  const auto token = [&](size_t i) {
    return text.view().substr(tokens.edges[2 * i], tokens.edges[2 * i + 1] - tokens.edges[2 * i]);
  };
  auto& [ngram, entries] = scratch;
  entries.clear();
  for (size_t first = 0; first < tokens.count; ++first) {
    ngram.clear();
    for (size_t last = first; last < tokens.count && last - first < max_length; ++last) {
      if (token(last).empty()) break;
      if (kind == Analyzer::Kind::Words && last > first) ngram += ' ';
      ngram += token(last);
      const bool is_whole_word = kind == Analyzer::Kind::CharactersOfWords &&
                                 (first == 0 || token(first - 1).empty()) &&
                                 token(last + 1).empty();
      if (last - first + 1 < min_length && !is_whole_word) continue;
      const int64_t hash = murmur_hash(ngram);
      entries.push_back(uint64_t(uint32_t(std::abs(hash)) % width) << 1 | (alternates && hash < 0));
    }
  }
  std::sort(entries.begin(), entries.end());
  row.resize(0);
  for (const uint64_t entry : entries) {
    if (row.columns.empty() || row.columns.back() != entry >> 1) {
      row.columns.push_back(uint32_t(entry >> 1));
      row.values.push_back(0);
    }
    row.values.back() += entry & 1 ? -1 : 1;
  }
}

}  // namespace ortcy::text
