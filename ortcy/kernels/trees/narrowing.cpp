#include "trees/narrowing.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "common/scratch.hpp"
#include "trees/engine/keys.hpp"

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

// True if that changed no value.
bool round_all_down(const double* values, size_t count, float* results) {
  typedef double Doubles __attribute__((vector_size(16)));
  typedef float Floats __attribute__((vector_size(8)));
  typedef int32_t Bits __attribute__((vector_size(8)));
  decltype(Doubles{} < Doubles{}) changed{};
  for (size_t i = 0; i + 1 < count; i += 2) {
    const Doubles given{values[i], values[i + 1]};
    const Floats nearest = __builtin_convertvector(given, Floats);
    const Doubles back = __builtin_convertvector(nearest, Doubles);
    const Bits is_above = __builtin_convertvector(back > given, Bits);
    changed |= (back > given) | (back < given);
    const Bits below = Bits(nearest) - (is_above & (Bits(nearest) >> 31 | 1));
    std::memcpy(results + i, &below, sizeof below);
  }
  if (count % 2) {
    results[count - 1] = round_down(values[count - 1]);
    changed[0] |= results[count - 1] < values[count - 1];
  }
  return !(changed[0] | changed[1]);
}

// For each gap of each feature that holds a threshold: the last double that goes the lower way.
class Boundaries {
 public:
  static std::optional<Boundaries> of(const Forest<double>& forest) {
    Boundaries all;
    size_t set = 0;
    for (size_t branch = 0; branch < forest.modes.size(); ++branch) {
      const uint8_t mode = forest.modes[branch] & kModeMask;
      const auto feature = size_t(forest.features[branch]);
      const double *first = &forest.thresholds[branch], *last = first + 1;
      if (mode == kMemberTruncated) return {};
      if (mode == kMember) {
        first = forest.members.data() + forest.set_offsets[set];
        last = forest.members.data() + forest.set_offsets[++set];
      }
      for (; first != last; ++first) {
        if (std::isnan(*first)) continue;
        if (mode >= kEq && round_down(*first) != *first) return {};
        if (mode != kLt && mode != kGte) all.add(feature, *first);
        if (mode != kLeq && mode != kGt) all.add(feature, std::nextafter(*first, -kInfinity));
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

  void narrow_row(const double* row, size_t width, float* target) const {
    if (round_all_down(row, width, target)) return;  // data that began as floats
    for (size_t j = 0; j < width; ++j)
      if (__builtin_expect(may_hold(j, target[j]), false)) target[j] = narrow(j, row[j]);
  }

 private:
  using Entry = std::pair<uint64_t, double>;

  static uint64_t gap_of(size_t feature, float below) {
    return uint64_t(feature) << 32 | bit_cast<uint32_t>(below + 0.0f);  // -0 becomes +0
  }

  // A Bloom filter, in which a gap has two bits of one word. It hashes 0 and -0 alike.
  static uint64_t hash_of(size_t feature, float below) {
    return (feature << 32 | bit_cast<uint32_t>(below) << 1) * 0x9E3779B97F4A7C15 >> 32;
  }
  static uint64_t bits_of(uint64_t hash) {
    return uint64_t(1) << hash % 64 | uint64_t(1) << hash / 64 % 64;
  }
  size_t word_of(uint64_t hash) const { return hash >> 12 & word_mask_; }
  bool may_hold(size_t feature, float below) const {
    const uint64_t hash = hash_of(feature, below);
    return !(bits_of(hash) & ~filter_[word_of(hash)]);
  }

  void add(size_t feature, double last) {
    entries_.emplace_back(gap_of(feature, round_down(last)), last);
  }

  bool finish() {
    std::sort(entries_.begin(), entries_.end());
    entries_ = {entries_.begin(), std::unique(entries_.begin(), entries_.end())};
    const auto share_a_gap = [](const Entry& a, const Entry& b) { return a.first == b.first; };
    if (std::adjacent_find(entries_.begin(), entries_.end(), share_a_gap) != entries_.end())
      return false;
    size_t words = 1;  // one for each entry, so that 1 value in 500 is searched for in vain
    while (words < std::min<size_t>(entries_.size(), 1 << 20)) words *= 2;
    filter_.resize(words);
    word_mask_ = words - 1;
    for (const Entry& entry : entries_) {
      const uint64_t hash = hash_of(entry.first >> 32, bit_cast<float>(uint32_t(entry.first)));
      filter_[word_of(hash)] |= bits_of(hash);
    }
    return true;
  }

  std::vector<Entry> entries_;
  std::vector<uint64_t> filter_;
  size_t word_mask_ = 0;
};

bool holds_only_floats(const Matrix& matrix) {
  for (size_t j = 0; j < (matrix.columns ? matrix.width : 1); ++j)
    if (matrix.column(j).storage != Storage::Float) return false;
  return true;
}

class NarrowingScorer final : public Scorer {
 public:
  NarrowingScorer(Boundaries boundaries, std::unique_ptr<const Scorer> floats)
      : boundaries_(std::move(boundaries)), floats_(std::move(floats)) {
    min_columns_ = floats_->min_columns();
    score_columns_ = floats_->score_columns();
    block_rows_ = floats_->block_rows();
    rows_at_once_ = kBytesAtOnce / sizeof(float) / std::max<size_t>(min_columns_, 1);
  }

  void predict(const AnyRows& rows, size_t first, size_t count, Answers answers) const override {
    const auto& dense = std::get<DenseRows<double>>(rows);
    const size_t step = std::min(count, rows_at_once_);
    float* const block = thread_scratch<Boundaries, float>(step * min_columns_);
    for (size_t done = 0; done < count; done += step) {
      const size_t size = std::min(step, count - done);
      for (size_t i = 0; i < size; ++i)
        boundaries_.narrow_row(dense.values + (first + done + i) * dense.columns, min_columns_,
                               block + i * min_columns_);
      floats_->predict(DenseRows<float>{block, min_columns_}, 0, size,
                       answers.from_row(done, score_columns_));
    }
  }

  void predict_matrix(const Matrix& matrix, size_t first, size_t count,
                      Answers answers) const override {
    if (holds_only_floats(matrix)) return floats_->predict_matrix(matrix, first, count, answers);
    if (matrix.is_sparse()) return predict_sparse(matrix, first, count, answers);
    if (const DenseBlock<double> rows = rows_in_place<double>(matrix, first); rows.values)
      return predict(DenseRows<double>{rows.values, rows.stride}, 0, count, answers);
    const size_t step = std::min(count, rows_at_once_);
    double* const block = thread_scratch<Boundaries, double>(step * min_columns_);
    for (size_t done = 0; done < count; done += step) {
      const size_t size = std::min(step, count - done);
      read_rows(matrix, first + done, size, min_columns_, block);
      predict(DenseRows<double>{block, min_columns_}, 0, size,
              answers.from_row(done, score_columns_));
    }
  }

 private:
  void predict_sparse(Matrix matrix, size_t first, size_t count, Answers answers) const {
    const int64_t begin = matrix.offsets[first];
    const auto entries = size_t(matrix.offsets[first + count] - begin);
    int64_t* const offsets = thread_scratch<Boundaries, int64_t>(count + 1);
    for (size_t i = 0; i <= count; ++i) offsets[i] = matrix.offsets[first + i] - begin;
    matrix.offsets = offsets;
    matrix.indices += begin;

    double* const wide = thread_scratch<Boundaries, double>(entries);
    float* const values = thread_scratch<Boundaries, float>(entries);
    read_column(matrix.first, size_t(begin), entries, wide);
    for (size_t k = 0; k < entries; ++k)
      values[k] = boundaries_.narrow(size_t(matrix.indices[k]), wide[k]);
    matrix.first = {reinterpret_cast<const char*>(values), sizeof(float), Storage::Float};
    floats_->predict_matrix(matrix, 0, count, answers);
  }

  Boundaries boundaries_;
  std::unique_ptr<const Scorer> floats_;
  size_t rows_at_once_;
};

}  // namespace

std::unique_ptr<const Scorer> make_narrowing_scorer(Ensemble& ensemble) {
  Forest<double>& forest = ensemble.forest;
  const auto is_far = [](int32_t feature) { return size_t(feature) >= kMostColumns; };
  if (std::any_of(forest.features.begin(), forest.features.end(), is_far)) return nullptr;
  std::optional<Boundaries> boundaries = Boundaries::of(forest);
  if (!boundaries) return nullptr;
  for (size_t branch = 0; branch < forest.modes.size(); ++branch) {
    const uint8_t mode = forest.modes[branch] & kModeMask;
    double& threshold = forest.thresholds[branch];
    threshold = mode == kLt || mode == kGte ? round_up(threshold) : round_down(threshold);
  }
  ensemble.needs_double = false;
  return std::make_unique<NarrowingScorer>(std::move(*boundaries),
                                           Scorer::create(std::move(ensemble), DenseRows<float>{}));
}

}  // namespace ortcy::trees
