#include "trees/narrowing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "common/scratch.hpp"
#include "trees/engine/categories.hpp"

namespace ortcy::trees {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr size_t kMostColumns = size_t(1) << 16;  // wider rows are dear to copy whole
constexpr size_t kBytesAtOnce = size_t(1) << 20;

float round_down(double value) {
  const auto nearest = float(value);
  const auto bits = bit_cast<int32_t>(nearest);
  return bit_cast<float>(bits - (nearest > value) * (bits < 0 ? -1 : 1));
}

float round_up(double value) { return -round_down(-value); }

// Rounds to the nearest floats. True if that changed no value.
bool round_all(const double* values, size_t count, float* results) {
  for (size_t i = 0; i < count; ++i) results[i] = float(values[i]);
  for (size_t i = 0; i < count; ++i)
    if (std::islessgreater(values[i], double(results[i]))) return false;
  return true;
}

// For each gap of each feature that holds a threshold: the last double that goes the lower way.
class Boundaries {
 public:
  static std::optional<Boundaries> of(const Forest<double>& forest) {
    Boundaries all;
    std::map<size_t, Categories<double>> seen;  // the members so far, by feature and mode
    size_t set = 0;
    for (size_t branch = 0; branch < forest.modes.size(); ++branch) {
      const uint8_t mode = forest.modes[branch] & kModeMask;
      const auto feature = size_t(forest.features[branch]);
      if (!has_set(mode)) {
        if (!all.add_test(feature, mode, forest.thresholds[branch])) return {};
        continue;
      }
      auto& members = seen.try_emplace(2 * feature + (mode == kMember), 0, false).first->second;
      const uint32_t* const bounds = &forest.set_offsets[set++];
      for (size_t i = bounds[0]; i < bounds[1]; ++i) {
        const size_t count = members.count();
        const bool is_new = members.add(to_key(forest.members[i], 0)) == count;
        if (is_new && !all.add_test(feature, mode, forest.members[i])) return {};
      }
    }
    if (!all.finish()) return {};
    return all;
  }

  float narrow(size_t feature, double value) const {
    const float below = round_down(value);
    if (!may_hold(feature, below)) return below;
    const uint64_t gap = gap_of(feature, below);
    const auto found = std::lower_bound(entries_.begin(), entries_.end(), Entry{gap, -kInfinity});
    const bool is_above = found != entries_.end() && found->first == gap && value > found->second;
    return is_above ? round_up(value) : below;
  }

  // In a gap without a threshold, either float will do.
  void narrow_row(const double* row, size_t width, float* target) const {
    if (round_all(row, width, target)) return;  // data that began as floats
#pragma GCC unroll 4
    for (size_t j = 0; j < width; ++j)
      if (__builtin_expect(may_hold(j, target[j]), false) && target[j] != row[j])
        target[j] = narrow(j, row[j]);
  }

 private:
  using Entry = std::pair<uint64_t, double>;

  static uint64_t gap_of(size_t feature, float below) {
    return uint64_t(feature) << 32 | bit_cast<uint32_t>(below + 0.0f);  // -0 becomes +0
  }

  // A Bloom filter of the floats on either side of those gaps, with two bits of a word for each. It
  // ignores the sign and the last bits, so both sides mostly count as one.
  static uint32_t hash_of(size_t feature, float value) {
    return ((bit_cast<uint32_t>(value) << 1 >> 4) + uint32_t(feature) * 0x85EBCA6B) * 0x9E3779B1;
  }
  void mark(size_t feature, float value) {
    const uint32_t hash = hash_of(feature, value);
    filter_[hash >> word_shift_] |= uint64_t(1) << hash % 64 | uint64_t(1) << hash / 64 % 64;
  }
  bool may_hold(size_t feature, float value) const {
    const uint32_t hash = hash_of(feature, value);
    const uint64_t word = filter_[hash >> word_shift_];
    return word >> hash % 64 & word >> hash / 64 % 64 & 1;
  }

  void add(size_t feature, double last) {
    entries_.emplace_back(gap_of(feature, round_down(last)), last);
  }

  // False if floats cannot tell the outcome.
  bool add_test(size_t feature, uint8_t mode, double value) {
    if (std::isnan(value)) return true;
    if (mode >= kEq && round_down(value) != value) return false;
    if (mode == kMemberTruncated) {
      if (value != std::trunc(value)) return true;  // no number is truncated to it
      if (std::abs(value) >= 1 << 24) return false;
      add(feature, value > 0 ? std::nextafter(value, -kInfinity) : value - 1);
      add(feature, value < 0 ? value : std::nextafter(value + 1, -kInfinity));
      return true;
    }
    if (mode != kLt && mode != kGte) add(feature, value);
    if (mode != kLeq && mode != kGt) add(feature, std::nextafter(value, -kInfinity));
    return true;
  }

  bool finish() {
    std::sort(entries_.begin(), entries_.end());
    entries_ = {entries_.begin(), std::unique(entries_.begin(), entries_.end())};
    const auto share_a_gap = [](const Entry& a, const Entry& b) { return a.first == b.first; };
    if (std::adjacent_find(entries_.begin(), entries_.end(), share_a_gap) != entries_.end())
      return false;
    // A word for each entry, so that about 1 value in 500 is searched for in vain.
    while (size_t(1) << (32 - word_shift_) < std::min<size_t>(entries_.size(), 1 << 20))
      --word_shift_;
    filter_.resize(size_t(1) << (32 - word_shift_));
    for (const auto& [gap, last] : entries_) {
      const auto below = bit_cast<float>(uint32_t(gap));
      mark(gap >> 32, below);
      mark(gap >> 32, std::nextafter(below, std::numeric_limits<float>::infinity()));
    }
    return true;
  }

  std::vector<Entry> entries_;
  std::vector<uint64_t> filter_;
  int word_shift_ = 31;
};

bool holds_only_floats(const Matrix& matrix) {
  for (size_t j = 0; j < (matrix.columns ? matrix.width : 1); ++j)
    if (matrix.column(j).storage != Storage::Float) return false;
  return true;
}

// Has `scorer` answer `count` rows, a block at a time. `fill(first, size, block)` writes each.
template <class T, class Fill>
void predict_in_blocks(const Scorer& scorer, size_t columns, size_t score_columns, size_t count,
                       Answers answers, Fill fill) {
  const size_t row_bytes = sizeof(float) * std::max<size_t>(columns, 1);
  const size_t step =
      count * row_bytes <= kBytesAtOnce ? count : std::max<size_t>(kBytesAtOnce / row_bytes, 1);
  T* const block = thread_scratch<Boundaries, T>(step * columns);
  for (size_t done = 0; done < count; done += step) {
    const size_t size = std::min(step, count - done);
    fill(done, size, block);
    scorer.predict(DenseRows<T>{block, columns}, 0, size, answers.from_row(done, score_columns));
  }
}

template <class T>
void predict_copies(const Scorer& scorer, size_t columns, size_t score_columns,
                    const Matrix& matrix, size_t first, size_t count, Answers answers) {
  predict_in_blocks<T>(scorer, columns, score_columns, count, answers,
                       [&](size_t done, size_t size, T* block) {
                         read_rows(matrix, first + done, size, columns, block);
                       });
}

// Some rows of a sparse matrix, with room for their values as floats.
struct SparseCopy {
  SparseCopy(const Matrix& source, size_t first, size_t count)
      : begin(size_t(source.offsets[first])),
        entries(size_t(source.offsets[first + count]) - begin),
        values(thread_scratch<Boundaries, float>(entries)),
        matrix(source) {
    int64_t* const offsets = thread_scratch<Boundaries, int64_t>(count + 1);
    for (size_t i = 0; i <= count; ++i) offsets[i] = source.offsets[first + i] - int64_t(begin);
    matrix.offsets = offsets;
    matrix.indices += begin;
    matrix.first = {reinterpret_cast<const char*>(values), sizeof(float), Storage::Float};
  }

  size_t begin, entries;
  float* values;
  Matrix matrix;
};

class NarrowingScorer final : public Scorer {
 public:
  NarrowingScorer(Boundaries boundaries, std::shared_ptr<const Scorer> floats)
      : Scorer(*floats), boundaries_(std::move(boundaries)), floats_(std::move(floats)) {}

  void predict(const AnyRows& rows, size_t first, size_t count, Answers answers) const override {
    const auto& dense = std::get<DenseRows<double>>(rows);
    const auto narrow = [&](size_t done, size_t size, float* block) {
      for (size_t i = 0; i < size; ++i)
        boundaries_.narrow_row(dense.values + (first + done + i) * dense.columns, min_columns_,
                               block + i * min_columns_);
    };
    predict_in_blocks<float>(*floats_, min_columns_, score_columns_, count, answers, narrow);
  }

  void predict_matrix(const Matrix& matrix, size_t first, size_t count,
                      Answers answers) const override {
    if (holds_only_floats(matrix)) return floats_->predict_matrix(matrix, first, count, answers);
    if (matrix.is_sparse()) return predict_sparse(matrix, first, count, answers);
    if (const DenseBlock<double> rows = rows_in_place<double>(matrix, first); rows.values)
      return predict(DenseRows<double>{rows.values, rows.stride}, 0, count, answers);
    predict_copies<double>(*this, min_columns_, score_columns_, matrix, first, count, answers);
  }

 private:
  void predict_sparse(const Matrix& matrix, size_t first, size_t count, Answers answers) const {
    const SparseCopy copy(matrix, first, count);
    double* const wide = thread_scratch<Boundaries, double>(copy.entries);
    read_column(matrix.first, copy.begin, copy.entries, wide);
    for (size_t k = 0; k < copy.entries; ++k)
      copy.values[k] = boundaries_.narrow(size_t(copy.matrix.indices[k]), wide[k]);
    floats_->predict_matrix(copy.matrix, 0, count, answers);
  }

  Boundaries boundaries_;
  std::shared_ptr<const Scorer> floats_;
};

// Feeds rows of floats to a scorer of doubles.
class WideningScorer final : public Scorer {
 public:
  explicit WideningScorer(std::shared_ptr<const Scorer> doubles)
      : Scorer(*doubles), doubles_(std::move(doubles)) {}

  void predict(const AnyRows& rows, size_t first, size_t count, Answers answers) const override {
    const auto& dense = std::get<DenseRows<float>>(rows);
    const Column column{reinterpret_cast<const char*>(dense.values),
                        ptrdiff_t(dense.columns * sizeof(float)), Storage::Float};
    doubles_->predict_matrix(
        {min_columns_, column, sizeof(float), nullptr, nullptr, nullptr, false}, first, count,
        answers);
  }

  // Any other numbers are first rounded to floats.
  void predict_matrix(const Matrix& matrix, size_t first, size_t count,
                      Answers answers) const override {
    if (holds_only_floats(matrix)) return doubles_->predict_matrix(matrix, first, count, answers);
    if (matrix.is_sparse()) {
      const SparseCopy copy(matrix, first, count);
      read_column(matrix.first, copy.begin, copy.entries, copy.values);
      return doubles_->predict_matrix(copy.matrix, 0, count, answers);
    }
    predict_copies<float>(*this, min_columns_, score_columns_, matrix, first, count, answers);
  }

 private:
  std::shared_ptr<const Scorer> doubles_;
};

bool has_denormal_tests(const Forest<double>& forest) {
  const auto is_denormal = [](double value) {
    return (value != 0) & (std::abs(value) < std::numeric_limits<float>::min());
  };
  return std::any_of(forest.thresholds.begin(), forest.thresholds.end(), is_denormal) ||
         std::any_of(forest.members.begin(), forest.members.end(), is_denormal);
}

void round_tests(Forest<double>& forest) {
  constexpr double kEqualsNoFloat = std::numeric_limits<double>::quiet_NaN();
  for (size_t branch = 0; branch < forest.modes.size(); ++branch) {
    const uint8_t mode = forest.modes[branch] & kModeMask;
    double& threshold = forest.thresholds[branch];
    if (float(threshold) == threshold) continue;
    threshold = mode >= kEq                   ? kEqualsNoFloat
                : mode == kLt || mode == kGte ? round_up(threshold)
                                              : round_down(threshold);
  }
  for (double& member : forest.members)
    if (float(member) != member) member = kEqualsNoFloat;
}

}  // namespace

bool round_tests_to_floats(Forest<double>& forest) {
  if (has_denormal_tests(forest)) return false;
  round_tests(forest);
  return true;
}

std::optional<Scorers> narrowed_scorers(Ensemble& ensemble) {
  Forest<double>& forest = ensemble.forest;
  // Stored forests with truncated sets have always been added in double, and keep their bits.
  const auto truncates = [](uint8_t mode) { return (mode & kModeMask) == kMemberTruncated; };
  const bool float_sums =
      ensemble.float_sums && std::none_of(forest.modes.begin(), forest.modes.end(), truncates);
  if (columns_read(forest) > kMostColumns || (!float_sums && has_denormal_tests(forest))) return {};
  std::optional<Boundaries> boundaries = Boundaries::of(forest);
  if (!boundaries) return {};
  round_tests(forest);
  ensemble.needs_double = !float_sums;
  const auto floats = Scorer::create(std::move(ensemble), DenseRows<float>{});
  return Scorers{floats, std::make_shared<NarrowingScorer>(std::move(*boundaries), floats)};
}

Scorers scorers_of_both_types(Ensemble ensemble) {
  if (auto scorers = narrowed_scorers(ensemble)) return *scorers;
  ensemble.float_sums = ensemble.narrows = false;
  const auto doubles = Scorer::create(std::move(ensemble), DenseRows<double>{});
  return {std::make_shared<WideningScorer>(doubles), doubles};
}

}  // namespace ortcy::trees
