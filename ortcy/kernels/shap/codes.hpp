// Turns a row's values into small integers, on which every kind of branch is one of two tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ortcy::shap {

enum class Asks { AtMost, InSet, InSetOnceTruncated };

// What a branch asks about a column. AtMost has one value. No value is NaN.
struct Question {
  int32_t column;
  Asks asks;
  std::vector<double> values;
  bool missing_passes;
};

// A code passes if it is from `low` to `low + span`. With a span of kIsSet, it passes if its bit is
// set among the words from `low` on.
struct Test {
  static constexpr uint32_t kIsSet = UINT32_MAX;
  uint32_t source, low, span;

  bool operator==(const Test& other) const {
    return source == other.source && low == other.low && span == other.span;
  }
};

// A *source* is a column together with one way of asking. NaN has code 0. For AtMost, a number has
// 1 plus the count of thresholds below it. For sets, member i has 2 + i, and all else has 1.
class Codes {
 public:
  // Gives the test for each of the questions.
  std::vector<Test> learn(const std::vector<Question>& questions);

  size_t source_count() const { return sources_.size(); }
  const uint32_t* set_words() const { return words_.data(); }

  bool passes(Test test, uint32_t code) const {
    if (test.span != Test::kIsSet) return code - test.low <= test.span;
    return words_[test.low + code / 32] >> code % 32 & 1;
  }

  // Writes `lanes` codes for each source. Those past `count` rows are 0.
  template <class T>
  void encode(const T* rows, size_t stride, size_t count, size_t lanes, uint32_t* codes) const {
    std::fill_n(codes, sources_.size() * lanes, 0);
    for (size_t first = 0; first < count; first += kRowsAtOnce)
      search(rows + first * stride, stride, std::min(kRowsAtOnce, count - first), lanes,
             codes + first);
  }

 private:
  static constexpr size_t kRowsAtOnce = 64;

  template <class T>
  void search(const T* rows, size_t stride, size_t count, size_t lanes, uint32_t* codes) const {
    for (const Source& source : sources_) {
      double x[kRowsAtOnce];
      for (size_t i = 0; i < count; ++i) {
        x[i] = rows[i * stride + source.column];
        if (source.asks == Asks::InSetOnceTruncated) x[i] = std::trunc(x[i]);
      }
      // The searches advance together, so that none waits for its own loads.
      const double* values = source.values.data();
      for (uint32_t span = uint32_t(source.values.size()); span > 1; span -= span / 2)
        for (size_t i = 0; i < count; ++i)
          codes[i] += (values[codes[i] + span / 2 - 1] < x[i]) * (span / 2);
      if (source.asks == Asks::AtMost) {
        for (size_t i = 0; i < count; ++i) codes[i] = (x[i] == x[i]) * (codes[i] + 1);
      } else {
        for (size_t i = 0; i < count; ++i)
          codes[i] = (x[i] == x[i]) + (values[codes[i]] == x[i]) * (codes[i] + 1);
      }
      codes += lanes;
    }
  }

  struct Source {
    int32_t column;
    Asks asks;
    std::vector<double> values;  // they increase, up to infinity
  };

  Test test_for(const Question& question, uint32_t source);

  std::vector<Source> sources_;
  std::vector<uint32_t> words_;
};

}  // namespace ortcy::shap
