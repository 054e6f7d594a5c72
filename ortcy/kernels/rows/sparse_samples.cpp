#include "rows/sparse_samples.hpp"

#include <cmath>
#include <numeric>

namespace ortcy::rows {
namespace {

// A distance below this share of the two lengths has lost too many digits to cancellation.
constexpr double kCancelled = 1e-3;

}  // namespace

SparseSamples::SparseSamples(const Formula& formula, const double* values)
    : measure_(formula.measure),
      offsets_(formula.offsets),
      columns_(formula.columns),
      values_(values, values + columns_.size()),
      lengths_(formula.sample_count),
      posted_samples_(columns_.size()),
      posted_values_(columns_.size()) {
  size_t slot_count = 2;
  while (slot_count < 2 * std::min(columns_.size(), formula.sparse_width)) slot_count *= 2;
  slots_.resize(slot_count);
  for (const int64_t column : columns_) {
    Postings& postings = slots_[slot_of(column)];
    postings.column = column, ++postings.end;
  }
  uint32_t total = 0;
  for (Postings& postings : slots_) {
    postings.begin = total, total += postings.end;
    postings.end = postings.begin;
  }
  for (size_t sample = 0; sample < lengths_.size(); ++sample) {
    for (auto k = size_t(offsets_[sample]); k < size_t(offsets_[sample + 1]); ++k) {
      const uint32_t index = slots_[slot_of(columns_[k])].end++;
      posted_samples_[index] = uint32_t(sample), posted_values_[index] = values_[k];
      lengths_[sample] += size_of_gap(values_[k]);
    }
  }
}

size_t SparseSamples::slot_of(int64_t column) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = size_t(uint64_t(column) * 0x9e3779b97f4a7c15 >> 32) & mask;
  while (slots_[slot].column != column && slots_[slot].column >= 0) slot = (slot + 1) & mask;
  return slot;
}

double SparseSamples::size_of_gap(double gap) const {
  return measure_ == Measure::Magnitudes ? std::abs(gap) : gap * gap;
}

// Adds `term(x, s)` for each column in which both the row and a sample have an entry.
template <class Term>
void SparseSamples::add_shared(const int64_t* columns, const double* values, size_t count,
                               double* results, Term term) const {
  for (size_t k = 0; k < count; ++k) {
    const double value = values[k];
    if (value == 0) continue;
    const auto [column, begin, end] = slots_[slot_of(columns[k])];
    const double* const posted = posted_values_.data() + begin;
    const uint32_t* const samples = posted_samples_.data() + begin;
    const size_t size = end - begin;
    if (size == lengths_.size()) {  // a full column needs no indices
      for (size_t i = 0; i < size; ++i) results[i] += term(value, posted[i]);
    } else {
#pragma GCC unroll 4
      for (size_t i = 0; i < size; ++i) results[samples[i]] += term(value, posted[i]);
    }
  }
}

double SparseSamples::exact_distance(const int64_t* columns, const double* values, size_t count,
                                     size_t sample) const {
  double total = 0;
  const auto end = size_t(offsets_[sample + 1]);
  for (size_t i = 0, k = size_t(offsets_[sample]); i < count || k < end;) {
    const int64_t of_row = i < count ? columns[i] : INT64_MAX;
    const int64_t of_sample = k < end ? columns_[k] : INT64_MAX;
    const double value = of_row <= of_sample ? values[i++] : 0;
    total += size_of_gap(value - (of_sample <= of_row ? values_[k++] : 0));
  }
  return total;
}

void SparseSamples::measure(const int64_t* columns, const double* values, size_t count,
                            double* results) const {
  const size_t sample_count = lengths_.size();
  if (measure_ == Measure::Product) {
    std::fill_n(results, sample_count, 0.0);
    return add_shared(columns, values, count, results, [](double x, double s) { return x * s; });
  }
  // Two rows that share no column are the sum of their lengths apart.
  double length = 0;
  for (size_t k = 0; k < count; ++k) length += size_of_gap(values[k]);
  for (size_t i = 0; i < sample_count; ++i) results[i] = length + lengths_[i];
  if (measure_ == Measure::Magnitudes)
    add_shared(columns, values, count, results,
               [](double x, double s) { return std::abs(x - s) - (std::abs(x) + std::abs(s)); });
  else
    add_shared(columns, values, count, results, [](double x, double s) { return -2 * x * s; });
  for (size_t i = 0; i < sample_count; ++i)
    if (!(results[i] >= kCancelled * (length + lengths_[i])))
      results[i] = exact_distance(columns, values, count, i);
}

}  // namespace ortcy::rows
