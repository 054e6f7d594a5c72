#include "shap/codes.hpp"

#include <limits>
#include <map>

#include "common/refuse.hpp"

namespace ortcy::shap {
namespace {

constexpr size_t kMostSetWords = size_t(1) << 26;

uint32_t place_of(double value, const std::vector<double>& values) {
  return uint32_t(std::lower_bound(values.begin(), values.end(), value) - values.begin());
}

}  // namespace

std::vector<Test> Codes::learn(const std::vector<Question>& questions) {
  std::map<std::pair<int32_t, Asks>, uint32_t> numbers;
  for (const Question& question : questions) {
    const auto [entry, is_new] =
        numbers.try_emplace({question.column, question.asks}, uint32_t(sources_.size()));
    if (is_new)
      sources_.push_back(
          {question.column, question.asks, {std::numeric_limits<double>::infinity()}});
    std::vector<double>& values = sources_[entry->second].values;
    values.insert(values.end(), question.values.begin(), question.values.end());
  }
  for (Source& source : sources_) {
    std::vector<double>& values = source.values;
    std::sort(values.begin(), values.end());
    values = std::vector<double>(values.begin(), std::unique(values.begin(), values.end()));
  }
  std::vector<Test> tests;
  for (const Question& question : questions)
    tests.push_back(test_for(question, numbers[{question.column, question.asks}]));
  return tests;
}

Test Codes::test_for(const Question& question, uint32_t source) {
  const std::vector<double>& values = sources_[source].values;
  const uint32_t missing = question.missing_passes;
  if (question.asks == Asks::AtMost)
    return {source, 1 - missing, place_of(question.values[0], values) + missing};
  if (question.values.size() == 1 && !missing)
    return {source, 2 + place_of(question.values[0], values), 0};

  const size_t first = words_.size(), end = first + (values.size() + 2 + 31) / 32;
  if (end > kMostSetWords)
    refuse("its sets of categories would take over ", kMostSetWords >> 18, " MB");
  words_.resize(end);
  words_[first] = missing;
  for (const double member : question.values) {
    const uint32_t code = 2 + place_of(member, values);
    words_[first + code / 32] |= uint32_t(1) << code % 32;
  }
  return {source, uint32_t(first), Test::kIsSet};
}

}  // namespace ortcy::shap
