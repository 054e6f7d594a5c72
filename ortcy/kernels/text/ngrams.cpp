#include "text/ngrams.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace ortcy::text {
namespace {

using std::to_string;

[[noreturn]] void refuse(const std::string& message) { throw std::invalid_argument(message); }

struct Ngram {
  size_t begin, length;  // in the pool
  size_t position;       // in ngram_indexes
  uint32_t prefix;       // the id of its longest prefix that is in the trie so far
};

// The n-grams whose length is in range, shortest first.
std::vector<Ngram> list_ngrams(const PoolAttributes& attributes, size_t pool_size) {
  const auto& begins = attributes.ngram_counts;
  const auto items = static_cast<int64_t>(pool_size);
  std::vector<Ngram> ngrams;
  ngrams.reserve(attributes.ngram_indexes.size());
  size_t position = 0;
  for (int64_t length = 1; length <= static_cast<int64_t>(begins.size()); ++length) {
    const int64_t begin = begins[length - 1];
    const int64_t end = length < static_cast<int64_t>(begins.size()) ? begins[length] : items;
    if (begin < 0 || end < begin || end > items || (end - begin) % length != 0)
      refuse("ngram_counts puts the " + to_string(length) + "-grams from " + to_string(begin) +
             " to " + to_string(end) + ", which is not a whole number of them in a pool of " +
             to_string(items) + " items");
    const bool wanted =
        length >= attributes.min_gram_length && length <= attributes.max_gram_length;
    for (int64_t at = begin; at < end; at += length, ++position)
      if (wanted) ngrams.push_back({size_t(at), size_t(length), position, 0});
  }
  if (!ngrams.empty() && ngrams.back().position >= attributes.ngram_indexes.size())
    refuse("ngram_indexes has " + to_string(attributes.ngram_indexes.size()) +
           " values, but the pool has " + to_string(position) + " n-grams");
  return ngrams;
}

void check_lengths(const PoolAttributes& attributes) {
  if (attributes.min_gram_length < 1 || attributes.max_gram_length < attributes.min_gram_length)
    refuse("min_gram_length is " + to_string(attributes.min_gram_length) +
           " and max_gram_length is " + to_string(attributes.max_gram_length) +
           ", but 1 <= min_gram_length <= max_gram_length must hold");
  if (attributes.max_skip_count < 0)
    refuse("max_skip_count is " + to_string(attributes.max_skip_count) + ", which is negative");
  if (attributes.ngram_counts.empty()) refuse("ngram_counts is empty");
  if (attributes.ngram_indexes.empty()) refuse("ngram_indexes is empty");
  if (attributes.words.empty() && attributes.integers.empty()) refuse("the pool is empty");
}

// Without BMI2, a load is cheaper than a shift by a variable.
constexpr auto kBit = [] {
  std::array<uint64_t, 64> bits{};
  for (int i = 0; i < 64; ++i) bits[i] = uint64_t{1} << i;
  return bits;
}();

// N-grams outside the pool are counted too, in counter 0, which saves a branch.
template <class CounterAt>
void tally(size_t size, NgramPool::Scratch& scratch, CounterAt counter_at) {
  uint32_t* __restrict counts = scratch.counts.data();
  uint64_t* __restrict used = scratch.used.data();
  uint64_t* __restrict used_words = scratch.used_words.data();
  uint32_t* __restrict counters = with_room(scratch.counters, size);
  for (size_t i = 0; i < size; ++i) {
    counters[i] = counter_at(i);
    __builtin_prefetch(counts + counters[i], 1);
  }
  for (size_t i = 0; i < size; ++i) {
    const uint32_t counter = counters[i];
    ++counts[counter];
    used[counter / 64] |= kBit[counter % 64];
    used_words[counter / 4096] |= kBit[counter / 64 % 64];
  }
}

}  // namespace

NgramPool::NgramPool(const PoolAttributes& attributes) : has_words_(!attributes.words.empty()) {
  check_lengths(attributes);
  max_stride_ = static_cast<size_t>(attributes.max_skip_count) + 1;
  const std::vector<uint32_t> ranks = rank_columns(attributes.ngram_indexes);
  const std::vector<uint32_t> tokens = index_tokens(attributes);
  std::vector<Ngram> ngrams = list_ngrams(attributes, tokens.size());

  for (size_t depth = 0, first = 0; first < ngrams.size(); ++depth) {
    const auto key_of = [&](const Ngram& ngram) {
      return pair_key(ngram.prefix, tokens[ngram.begin + depth]);
    };
    if (depth > 0) {
      std::vector<Key> keys(ngrams.size() - first);
      std::transform(ngrams.begin() + first, ngrams.end(), keys.begin(), key_of);
      depths_.emplace_back(std::move(keys));
    }
    KeyTable& table = depths_[depth];
    for (size_t i = first; i < ngrams.size(); ++i)
      ngrams[i].prefix = depth > 0 ? table.guess(key_of(ngrams[i])) : tokens[ngrams[i].begin];
    for (; first < ngrams.size() && ngrams[first].length == depth + 1; ++first) {
      const Ngram& ngram = ngrams[first];
      uint32_t& counter =
          depth == 0 && !direct_.empty() ? direct_[ngram.prefix] : table.value(ngram.prefix);
      if (counter != 0)
        refuse("the " + to_string(ngram.length) + "-gram at item " + to_string(ngram.begin) +
               " of the pool repeats an earlier one");
      counter = 1 + ranks[ngram.position];
    }
  }
}

// Numbers the columns in use from 0. Counting under these ranks keeps the scratch as small as the
// pool, however far apart the columns are.
std::vector<uint32_t> NgramPool::rank_columns(const std::vector<int64_t>& ngram_indexes) {
  for (const int64_t column : ngram_indexes)
    if (column < 0 || column >= static_cast<int64_t>(kMaxColumns))
      refuse("ngram_indexes has " + to_string(column) + ", which is outside 0 to 2^32 - 2");
  std::vector<uint32_t> ranks(ngram_indexes.begin(), ngram_indexes.end());
  width_ = size_t{*std::max_element(ranks.begin(), ranks.end())} + 1;
  counter_limit_ = width_ + 1;
  if (width_ <= ranks.size()) {
    std::vector<bool> used(width_);
    for (const uint32_t column : ranks) used[column] = true;
    if (std::find(used.begin(), used.end(), false) == used.end()) return ranks;
  }
  std::vector<uint32_t> columns = ranks;
  std::sort(columns.begin(), columns.end());
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  counter_limit_ = columns.size() + 1;
  for (uint32_t& rank : ranks)
    rank = std::lower_bound(columns.begin(), columns.end(), rank) - columns.begin();
  columns_ = std::move(columns);
  return ranks;
}

template <class Integer>
void NgramPool::identify(const Integer* tokens, size_t size, uint32_t* __restrict ids) const {
  if (direct_.empty()) {
    const KeyTable& table = depths_[0];
    for (size_t i = 0; i < size; ++i) ids[i] = table.guess(integer_key(tokens[i]));
    for (size_t i = 0; i < size; ++i) ids[i] = table.confirm(ids[i], integer_key(tokens[i]));
    return;
  }
  const uint64_t before_least = static_cast<uint64_t>(least_token_) - 1, limit = direct_.size();
  for (size_t i = 0; i < size; ++i) {
    const uint64_t id = static_cast<uint64_t>(tokens[i]) - before_least;
    ids[i] = static_cast<uint32_t>(id) & -static_cast<uint32_t>(id < limit);
  }
}

template void NgramPool::identify(const int32_t*, size_t, uint32_t*) const;
template void NgramPool::identify(const int64_t*, size_t, uint32_t*) const;

// Builds the first table, and returns the pool as ids.
std::vector<uint32_t> NgramPool::index_tokens(const PoolAttributes& attributes) {
  const std::vector<int64_t>& integers = attributes.integers;
  if (!has_words_) {
    const auto [least, most] = std::minmax_element(integers.begin(), integers.end());
    const uint64_t span = static_cast<uint64_t>(*most) - static_cast<uint64_t>(*least);
    if (span < std::min<size_t>(4 * integers.size(), INT32_MAX)) {
      depths_.emplace_back();
      least_token_ = *least;
      direct_.resize(span + 2);
      std::vector<uint32_t> ids(integers.size());
      identify(integers.data(), integers.size(), ids.data());
      return ids;
    }
  }
  std::vector<Key> keys;
  keys.reserve(has_words_ ? attributes.words.size() : integers.size());
  if (has_words_)
    for (const std::string_view word : attributes.words) keys.push_back(word_key(word));
  else
    for (const int64_t token : integers) keys.push_back(integer_key(token));
  const KeyTable& table = depths_.emplace_back(keys);
  if (has_words_) spellings_ = Spellings(table, attributes.words);
  std::vector<uint32_t> ids(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) ids[i] = table.guess(keys[i]);  // all are present
  return ids;
}

void NgramPool::count(const uint32_t* ids, size_t size, Scratch& scratch, Row<float>& row) const {
  if (size > UINT32_MAX) refuse("a row has over 2^32 tokens");
  scratch.counts.resize(counter_limit_);
  scratch.used.resize(counter_limit_ / 64 + 1);
  scratch.used_words.resize(counter_limit_ / 4096 + 1);
  if (direct_.empty())
    tally(size, scratch, [&](size_t i) { return depths_[0].value(ids[i]); });
  else
    tally(size, scratch, [&](size_t i) { return direct_[ids[i]]; });
  size_t tallied = size;
  if (depths_.size() > 1)
    for (size_t stride = 1; stride <= max_stride_ && stride < size; ++stride)
      tallied += count_longer(ids, size, stride, scratch);
  collect(std::min(tallied, counter_limit_), scratch, row);
}

// Extends all n-grams of the row together, a token at a time, so that their probes overlap.
size_t NgramPool::count_longer(const uint32_t* ids, size_t size, size_t stride,
                               Scratch& scratch) const {
  uint32_t* __restrict starts = with_room(scratch.starts, size);
  uint32_t* __restrict prefixes = with_room(scratch.prefixes, size);
  uint32_t* __restrict guesses = with_room(scratch.guesses, size);
  size_t alive = 0, tallied = 0;
  for (size_t i = 0; i + stride < size; ++i) {
    starts[alive] = static_cast<uint32_t>(i);
    prefixes[alive] = ids[i];
    alive += (ids[i] != 0) & (ids[i + stride] != 0);
  }
  for (size_t depth = 1; alive > 0;) {
    const KeyTable& table = depths_[depth];
    const uint32_t* next = ids + depth * stride;
    const auto key = [&](size_t i) { return pair_key(prefixes[i], next[starts[i]]); };
    for (size_t i = 0; i < alive; ++i) guesses[i] = table.guess(key(i));
    for (size_t i = 0; i < alive; ++i) prefixes[i] = table.confirm(guesses[i], key(i));
    tally(alive, scratch, [&](size_t i) { return table.value(prefixes[i]); });
    tallied += alive;
    if (++depth == depths_.size()) break;

    size_t kept = 0;
    for (size_t i = 0; i < alive && starts[i] + depth * stride < size; ++i) {
      const uint32_t start = starts[i], prefix = prefixes[i];
      starts[kept] = start;
      prefixes[kept] = prefix;
      kept += (prefix != 0) & (ids[start + depth * stride] != 0);
    }
    alive = kept;
  }
  return tallied;
}

// Moves at most `limit` counters into `row`, and leaves the scratch cleared.
void NgramPool::collect(size_t limit, Scratch& scratch, Row<float>& row) const {
  uint32_t* __restrict found = with_room(scratch.starts, limit);
  uint32_t* __restrict counts = scratch.counts.data();
  uint64_t* __restrict used = scratch.used.data();
  counts[0] = 0;
  used[0] &= ~uint64_t{1};
  size_t size = 0;
  for (size_t group = 0; group < scratch.used_words.size(); ++group) {
    for (uint64_t words = scratch.used_words[group]; words; words &= words - 1) {
      const size_t word = group * 64 + __builtin_ctzll(words);
      for (uint64_t bits = used[word]; bits; bits &= bits - 1)
        found[size++] = static_cast<uint32_t>(word * 64 + __builtin_ctzll(bits));
      used[word] = 0;
    }
    scratch.used_words[group] = 0;
  }
  row.resize(size);
  for (size_t i = 0; i < size; ++i) {
    row.columns[i] = found[i] - 1;
    row.values[i] = static_cast<float>(counts[found[i]]);
    counts[found[i]] = 0;
  }
  if (!columns_.empty())
    for (uint32_t& column : row.columns) column = columns_[column];
}

}  // namespace ortcy::text
